#pragma once

#include "graph/graph.h"

namespace resnet {

/// `graph` with its float32 convolutions and matrix products, and their gradients, computed in `half` (BF16
/// or F16). Activations stay half through batch norm, ReLU, sums, pools and reshaping. Everything else stays
/// float32: inputs, outputs, variables and their gradients, batch-norm statistics, reductions, the loss and
/// the optimiser. It knows an activation by its `kBatch` axis, so it comes before `bind_batch`. With F32 it
/// only prunes. Loss scaling is the caller's job.
Graph with_mixed_precision(const Graph& graph, DType half);

}  // namespace resnet
