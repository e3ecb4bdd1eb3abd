#pragma once

#include <optional>
#include <string>

#include "checkpoint/checkpoint.h"
#include "runtime/monitor.h"

namespace resnet {

/// The settings that name a trained model.
struct ModelName {
  std::optional<std::string> model_dir, pretrained, checkpoint;
  std::optional<bool> test_input_size;
  std::optional<std::string> classes;
};

template <class Config>
ModelName model_name_in(const Config& config) {
  return {config.model_dir, config.pretrained, config.checkpoint, config.test_input_size, config.classes};
}

/// One who is scoring a model need not be told that its accuracy is unknown.
enum class ModelUse { Answering, Scoring };

/// Throws UsageError unless exactly one model is named, and Interrupted during a download.
Checkpoint open_model(const ModelName& name, const Monitor& monitor, ModelUse use = ModelUse::Answering);

/// Throws Error if the model has features only, as DINOv2's weights have.
void require_classifier(const Checkpoint& model);

/// Throws Error, which says that `purpose` needs them, unless the model names its features.
void require_features(const Checkpoint& model, std::string_view purpose);

}  // namespace resnet
