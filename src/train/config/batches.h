#pragma once

#include "train/config/plan.h"

/// How a step's batch is cut up for the devices.
namespace resnet {

/// All that a plan may depend on of the hardware.
struct DeviceFacts {
  int replicas = 1;  ///< over all ranks
  bool is_accelerator = false;
};
inline DeviceFacts facts_of(const Backend& backend) {
  return {backend.all_replicas(), backend.is_accelerator()};
}

/// How many examples each replica takes at once by default: a function of the network and the kind of device.
int64_t comfortable_batch_size(const Graph& inference, const DeviceFacts& device);

/// A step of `resolve`. Needs the plan's network.
void plan_micro_batches(Plan& plan, TrainConfig& settings, const Recipe& recipe, const DeviceFacts& device);

}  // namespace resnet
