#pragma once

#include "runtime/passes/batch_size.h"
#include "train/config/plan.h"

/// How a step's batch is cut up for the devices.
namespace resnet {

/// A step of `resolve`. Needs the plan's network.
void plan_micro_batches(Plan& plan, TrainConfig& settings, const Recipe& recipe, const DeviceFacts& device);

}  // namespace resnet
