#pragma once

#include <string>

#include "app/flags.h"
#include "checkpoint/checkpoint.h"

namespace resnet {

/// The flags that name a trained model.
struct ModelFlags {
  std::string model_dir, pretrained, checkpoint;

  void add_to(Flags& flags);
  bool given() const { return !model_dir.empty() || !pretrained.empty(); }
  /// Throws UsageError unless the flags name exactly one model.
  Checkpoint open() const;
};

/// For people, such as "ResNet-20 v1.5" or a custom model's name.
std::string describe_model(const CheckpointInfo& checkpoint);

bool trained_on_synthetic_data(const CheckpointInfo& checkpoint);

}  // namespace resnet
