#pragma once

#include "models/family.h"
#include "models/vit/shape.h"

namespace resnet {

/// See `Family::map_torch_weights`.
std::optional<WeightMap> map_torch_vit(const ForeignWeights& weights, const TorchConfig& config);

/// The arguments of `build_text_tower`, and its variables as in `WeightMap`.
struct TextTowerMap {
  VitShape shape;
  int features = 0;
  std::function<std::vector<std::string>(const Variable& variable)> names_for;
};
TextTowerMap map_torch_text_tower(const ForeignWeights& weights, const TorchConfig& config);

}  // namespace resnet
