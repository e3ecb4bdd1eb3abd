#pragma once

#include "backends/xla/emitter.h"
#include "backends/xla/stablehlo.h"

/// Each operator of the graph in StableHLO. `result` is the type of the node's first output.
namespace resnet::xla {

/// The operators that have a decomposition, and yet a lowering of their own, because StableHLO has a closer
/// form of them. Batch norm's takes one pass over half-precision data, where its decomposition takes two.
inline constexpr Op kCompositeKernels[] = {
    Op::Rsqrt,  Op::IsFinite,          Op::StopGradient,      Op::ReluGrad,
    Op::OneHot, Op::BatchNormTraining, Op::BatchNormInference};

/// Any primitive that has inputs, and any of `kCompositeKernels`.
Ssas lower_operator(const Node& node, const Ssas& in, const Type& result, const ModuleOptions& options);

Ssa lower_matmul(const MatMulAttrs& attrs, const Ssas& in, const Type& result);
/// Convolutions, pools and their gradients.
Ssa lower_window(const Node& node, const Ssas& in, const Type& result, const ModuleOptions& options);
/// The three batch-norm operators.
Ssas lower_norm(const Node& node, const Ssas& in);

}  // namespace resnet::xla
