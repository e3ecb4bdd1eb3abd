#pragma once

#include <string>

#include "backends/cpu/kernels/conv/correlation.h"
#include "backends/cpu/simd/products/micro_kernels.h"

// Choosing how to compute a Correlation, from its shape and the micro-kernels' costs.
namespace resnet::cpu {

struct Algorithm {
  const MicroKernel* kernel = nullptr;
  int tile = 0;  ///< the side of Winograd's tile, or 0 for the direct algorithm
};

/// For products of values that the graph gives in `dtype`: U8 for levels.
const MicroKernel& micro_kernel_for(const Plan& plan, DType dtype);

Algorithm fastest_algorithm(const Plan& plan, const Correlation& c, DType dtype);
/// The same for the gradient of `forward`'s kernel.
Algorithm fastest_gradient_algorithm(const Plan& plan, const Correlation& forward, DType dtype);

/// For a profile, such as "bf16 conv 3x3 input gradient, winograd 2".
std::string kernel_name(const Convolution& conv, const char* pass, const Algorithm& algorithm);

}  // namespace resnet::cpu
