#pragma once

#include "models/family.h"

/// The network of Keller Jordan's "94% on CIFAR-10 in 3.29 seconds on a single GPU" (2024), in its form for
/// Muon.
namespace resnet {

struct SpeedrunShape {
  std::vector<int> widths;  ///< of each stage
  int classes = 0;
};

ModelOutputs build_speedrun(const Scope& root, Value images, const SpeedrunShape& shape,
                            double batch_norm_decay);

/// The whitening kernel, and kernels whose first filters pass their inputs on.
std::map<std::string, Tensor> speedrun_starting_values(const SpeedrunShape& shape, const StartingData& data);

}  // namespace resnet
