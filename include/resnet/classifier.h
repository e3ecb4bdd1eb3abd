#pragma once

#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "resnet/error.h"

namespace resnet {

struct Prediction {
  int index = 0;
  std::string label;
  float probability = 0;
};

struct ClassifierOptions {
  std::string device = "cpu";  ///< as --device
  int threads = 0;             ///< 0 means every core
};

/// A trained model inside your own program. It gives the answers of `resnet predict`.
/// Safe from several threads, which decode at once and take turns on the device. Every failure is an Error.
class Classifier {
 public:
  /// `path` is an export, one of its versions, a run's folder or a checkpoint; local or gs://.
  explicit Classifier(const std::string& path, const ClassifierOptions& options = {});

  const std::vector<std::string>& classes() const;

  /// The `top_k` likeliest classes, best first, for the bytes of an image file.
  std::vector<Prediction> classify(std::string_view image, int top_k = 5) const;
  std::vector<Prediction> classify_file(const std::string& path, int top_k = 5) const;

 private:
  struct Parts;
  std::shared_ptr<Parts> parts_;
};

}  // namespace resnet
