#pragma once

#include "resnet/ops.h"

namespace resnet {

/// DropBlock (Ghiasi et al. 2018) as the TPU program has it. While `scope.training()`, zeroes squares of
/// `size` that lie inside each channel of [N, H, W, C], and scales the rest by what the micro-batch has lost.
/// The share dropped rises in a straight line over the run, from 0 to about `final_rate`.
Value drop_block(const Scope& scope, Value x, int size, double final_rate);

}  // namespace resnet
