#pragma once

#include "graph/graph.h"

namespace resnet::cpu {

/// Smaller outputs come from the deep layers, whose gradients run while memory is at its peak anyway.
inline constexpr int64_t kLeastRecomputedBytes = 32 << 20;

/// Computes the large outputs of residual blocks again for the gradients, so that they need not be kept until
/// then. That takes one pass over tensors that are kept anyway, and gives the same bits. The batch must be
/// bound.
Graph recompute_block_outputs(const Graph& graph, int64_t least_bytes = kLeastRecomputedBytes);

}  // namespace resnet::cpu
