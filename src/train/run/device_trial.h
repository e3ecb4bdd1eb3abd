#pragma once

#include "train/config/plan.h"

namespace resnet {

/// A plan's network with made-up weights and a made-up batch, on which two devices can be compared.
/// The run's own weights would not do. A new network's zeros hide whole branches and their gradients, and
/// its ReLUs magnify rounding until the gradients of two right devices have little in common.
struct DeviceTrial {
  /// In float32, for one replica, without updates. Its outputs are the two below, and the gradient of each
  /// trained variable under that variable's name.
  Graph graph;
  int64_t batch_size = 0;
  TensorMap inputs, variables;
};

inline constexpr const char* kTrainingLogits = "/training logits";
inline constexpr const char* kEvaluationLogits = "/evaluation logits";

/// `seed` draws the weights and the images. `cpu` works out batch norm's statistics.
DeviceTrial make_device_trial(const Plan& plan, uint64_t seed, Backend& cpu);

}  // namespace resnet
