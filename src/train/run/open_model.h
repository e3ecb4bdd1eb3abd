#pragma once

#include <optional>
#include <string>

#include "checkpoint/checkpoint.h"
#include "train/monitor.h"

namespace resnet {

/// The settings that name a trained model.
struct ModelName {
  std::optional<std::string> model_dir, pretrained, checkpoint;
};

/// Throws UsageError unless exactly one model is named, and Interrupted during a download.
Checkpoint open_model(const ModelName& name, const Monitor& monitor);

}  // namespace resnet
