#pragma once

#include "models/family.h"

namespace resnet {

/// See `Family::recognizes`.
bool names_a_convnext(const TorchConfig& config);

/// See `Family::map_torch_weights`.
std::optional<WeightMap> map_torch_convnext(const ForeignWeights& weights, const TorchConfig& config);

}  // namespace resnet
