#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/cpu/plan.h"
#include "graph/graph.h"

namespace resnet::cpu {

/// Where a plan meets the host.
struct Ports {
  std::map<std::string, Buffer*> inputs, outputs;
  std::vector<std::pair<Buffer*, Tensor>> constants;
};

/// The operators that have a decomposition, and yet a kernel here.
inline constexpr Op kCompositeKernels[] = {Op::Rsqrt,
                                           Op::IsFinite,
                                           Op::StopGradient,
                                           Op::ReluGrad,
                                           Op::OneHot,
                                           Op::BatchNormTraining,
                                           Op::BatchNormInference,
                                           Op::BatchNormInferenceGrad,
                                           Op::SoftmaxCrossEntropy,
                                           Op::Erf,
                                           Op::Relu6,
                                           Op::Relu6Grad,
                                           Op::Gelu,
                                           Op::GeluGrad,
                                           Op::GeluTanh,
                                           Op::GeluTanhGrad,
                                           Op::Silu,
                                           Op::SiluGrad,
                                           Op::HardSwish,
                                           Op::HardSwishGrad,
                                           Op::LayerNorm,
                                           Op::LayerNormInputGrad,
                                           Op::LayerNormGammaGrad,
                                           Op::Attention,
                                           Op::AttentionGrad,
                                           Op::Quantize,
                                           Op::Dequantize,
                                           Op::QuantizedConv2d};

/// Fills `plan` with the steps of `graph`, which must be decomposed down to `kCompositeKernels` and have its
/// batch bound. Throws Error on F64 values.
Ports lower(const Graph& graph, Plan& plan);

}  // namespace resnet::cpu
