#pragma once

#include <optional>
#include <string>

#include "formats/safetensors.h"
#include "models/import/torch_config.h"

/// Models that keep a network for images and one for text in the same files.
namespace resnet {

/// The tensors that one tower needs.
struct Tower {
  /// Names its copy in the cache, so a name must always stand for the same tensors.
  std::string name;
  TensorFilter has;
};

/// Nothing if the config is of a network for images alone.
std::optional<Tower> image_tower(const TorchConfig& config);

/// SigLIP's table with a row for each token. It is most of the weights, and a text needs a few rows.
inline constexpr const char* kTokenTable = "text_model.embeddings.token_embedding.weight";

/// Without `kTokenTable`. Nothing if the config is of a network for images alone.
std::optional<Tower> text_tower(const TorchConfig& config);

}  // namespace resnet
