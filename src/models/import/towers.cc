#include "models/import/towers.h"

namespace resnet {
namespace {

/// The text's network, and what compares its embeddings with an image's. A wrapper may add a prefix.
bool is_for_text(const std::string& tensor) {
  const std::string dotted = "." + tensor;
  return dotted.find(".text_model.") != std::string::npos || dotted.ends_with(".logit_scale") ||
         dotted.ends_with(".logit_bias");
}

}  // namespace

std::optional<Tower> image_tower(const TorchConfig& config) {
  if (config.architecture != "siglip") return std::nullopt;
  return Tower{"image_tower", std::not_fn(is_for_text)};
}

std::optional<Tower> text_tower(const TorchConfig& config) {
  if (!image_tower(config)) return std::nullopt;
  return Tower{"text_tower",
               [](const std::string& tensor) { return is_for_text(tensor) && tensor != kTokenTable; }};
}

}  // namespace resnet
