#pragma once

#include "backends/cpu/kernels/conv/correlation.h"
#include "backends/cpu/simd/products/micro_kernels.h"

// Any convolution, as products of its patch matrix.
namespace resnet::cpu {

/// `phases` read one source and fill one output between them.
void add_direct_correlation(Plan& plan, const std::string& name, const MicroKernel& kernel,
                            const std::vector<Correlation>& phases, const Source& x, Sink& y);

void add_direct_kernel_gradient(Plan& plan, const std::string& name, const MicroKernel& kernel,
                                const Correlation& forward, const Source& dy, const Source& x,
                                Buffer* dkernel);

}  // namespace resnet::cpu
