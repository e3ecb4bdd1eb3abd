#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resnet/tensor.h"

/// What `calibrate` adds to a model. Plain data, which leaves the weights and the graph as they are.
namespace resnet {

/// The class is answered if, and only if, its probability is at least this.
struct Threshold {
  int index = 0;
  float probability = 0;
};

/// Where an image has one class, the first that is met wins, and failing all the likeliest other class.
using Thresholds = std::vector<Threshold>;

/// An image's familiarity is the mean cosine between its features and the nearest of `references`.
struct UnknownRule {
  Tensor references;  ///< F32 [count, width]: the features of training images, each of length 1
  int neighbours = 1;
  float least_familiarity = -1;

  bool rejects(float familiarity) const { return familiarity < least_familiarity; }
};

struct Calibration {
  double temperature = 1;  ///< divides the logits
  Thresholds thresholds;
  std::optional<UnknownRule> unknown;
  DType dtype = DType::F32;  ///< that the network ran in when these were fitted
  /// A fingerprint of the images that they were fitted to.
  std::string fitted_on;

  bool is_empty() const { return temperature == 1 && thresholds.empty() && !unknown; }
};

}  // namespace resnet
