#pragma once

#include <string>

#include "app/flags.h"
#include "train/model_facts.h"

namespace resnet {

/// The flags that name a trained model.
struct ModelFlags {
  std::string model_dir, pretrained, checkpoint;

  void add_to(Flags& flags);
  bool given() const { return !model_dir.empty() || !pretrained.empty(); }
  /// Throws UsageError unless the flags name exactly one model.
  Checkpoint open() const;
};

}  // namespace resnet
