#pragma once

#include <string>

#include "checkpoint/checkpoint.h"

namespace resnet {

/// For people, such as "ResNet-20 v1.5" or a custom model's name.
std::string describe_model(const CheckpointInfo& checkpoint);

bool trained_on_synthetic_data(const CheckpointInfo& checkpoint);

}  // namespace resnet
