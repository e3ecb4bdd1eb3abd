#pragma once

#include <vector>

#include "core/matrix.h"

namespace resnet {

/// A dense layer on the host.
struct LinearModel {
  Matrix weights;  ///< a row for each output
  std::vector<float> bias;

  /// `features` may go on beyond those that it reads.
  void apply(std::span<const float> features, std::span<float> logits) const {
    for (int64_t output = 0; output < weights.rows(); ++output)
      logits[output] = bias[output] + dot(weights[output], features);
  }
};

}  // namespace resnet
