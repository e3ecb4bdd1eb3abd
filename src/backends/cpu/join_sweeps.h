#pragma once

#include "backends/cpu/plan.h"

namespace resnet::cpu {

/// A layer's two gradients read the same large tensors. This runs them as one step, a part of the rows at a
/// time, so that the second finds those rows in cache. No result changes.
void join_sweeps(Plan& plan);

}  // namespace resnet::cpu
