#pragma once

#include "backends/xla/emitter.h"

/// Each operator of the graph in StableHLO. `result` is the type of the node's first output.
namespace resnet::xla {

/// Any operator that has inputs.
Ssas lower_operator(const Node& node, const Ssas& in, const Type& result, int replicas);

Ssa lower_matmul(const MatMulAttrs& attrs, const Ssas& in, const Type& result);
/// Convolutions, pools and their gradients.
Ssa lower_window(const Node& node, const Ssas& in, const Type& result);
/// The three batch-norm operators.
Ssas lower_norm(const Node& node, const Ssas& in);
Ssa lower_cross_entropy(const Ssa& logits, const Ssa& targets);

}  // namespace resnet::xla
