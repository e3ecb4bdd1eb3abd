#pragma once

#include <string>

#include "checkpoint/checkpoint.h"

namespace resnet {

/// For people, such as "ResNet-20 v1.5" or a custom model's name.
std::string describe_model(const CheckpointInfo& checkpoint);

}  // namespace resnet
