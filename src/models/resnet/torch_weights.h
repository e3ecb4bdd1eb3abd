#pragma once

#include "models/family.h"

/// PyTorch's ResNets, in torchvision's, timm's or transformers' naming. See `Family` for both contracts.
namespace resnet {

bool names_a_resnet(const TorchConfig& config);
std::optional<WeightMap> map_torch_resnet(const ForeignWeights& weights, const TorchConfig& config);

}  // namespace resnet
