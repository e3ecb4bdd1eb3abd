#pragma once

#include <mutex>

#include "data/split.h"
#include "runtime/device.h"
#include "runtime/predictor.h"
#include "serve/deadline.h"

namespace resnet::serve {

/// Draws a version's heat maps, one at a time. They need the weights in float32 and a program with gradients,
/// so it loads the file again when first asked, and frees it when no longer.
class Explainer {
 public:
  Explainer(std::string path, DeviceOptions device);

  /// A JPEG file, for the logit `index`. Safe from any thread. Throws Refusal.
  std::string draw(const Example& example, int index);
  void free_if_unused();

 private:
  const std::string path_;
  const DeviceOptions device_;
  const uint64_t file_version_;
  std::mutex turn_;
  std::unique_ptr<Predictor> predictor_;
  Deadline kept_until_;
};

}  // namespace resnet::serve
