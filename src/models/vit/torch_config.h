#pragma once

#include <optional>

#include "models/import/torch_config.h"
#include "models/vit/shape.h"

namespace resnet {

/// What timm's or transformers' config says of a ViT. Its patch, depth, MLP width, image size and classifier
/// are left for the weights to show. Nothing if it is of another family; throws Error on an option that
/// cannot be run exactly.
std::optional<VitShape> declared_vit(const TorchConfig& config);

/// The same for the blocks of SigLIP's tower for text.
VitShape declared_text_tower(const TorchConfig& config);
/// The number of tokens to which that tower's texts are padded.
int declared_text_length(const TorchConfig& config);

/// Whether it is transformers' config of SigLIP or SigLIP 2, with or without the tower for text.
bool is_transformers_siglip(const TorchConfig& config);

}  // namespace resnet
