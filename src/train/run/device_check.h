#pragma once

#include "train/config/plan.h"

namespace resnet {

/// On an XLA device, computes the logits and gradients of the plan's network for one small batch, and throws
/// Error if they are further from the CPU's than rounding explains. It neither reads nor sets a variable of
/// `backend`. Collective.
void check_device(const Plan& plan, const TrainConfig& config, Backend& backend);

}  // namespace resnet
