#pragma once

#include <vector>

#include "resnet/scope.h"

namespace resnet {

/// How a graph turns pixels from 0 to 255 into a network's input.
struct Normalization {
  /// (pixel - mean) / deviation. Each list has one value, or one for each channel.
  std::vector<double> mean = {0};
  std::vector<double> deviation = {1};
  /// Use each image's own mean and deviation instead, the latter no less than 1 / sqrt(its values).
  bool per_image = false;

  bool operator==(const Normalization&) const = default;
};

/// Float32 from [N, H, W, C] of any type.
Value normalize(Value images, const Normalization& normalization);

}  // namespace resnet
