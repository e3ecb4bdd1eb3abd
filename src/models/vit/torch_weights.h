#pragma once

#include "models/family.h"

namespace resnet {

/// See `Family::map_torch_weights`.
std::optional<WeightMap> map_torch_vit(const ForeignWeights& weights, const TorchConfig& config);

}  // namespace resnet
