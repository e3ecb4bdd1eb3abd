#pragma once

#include "backends/cpu/kernels/correlation.h"

// 3x3 convolutions of stride 1, with a quarter of the multiplications.
namespace resnet::cpu {

/// The side of the Winograd tile that computes `c` soonest, or 0 where the direct algorithm does.
int winograd_tile(const Plan& plan, const Correlation& c);

void add_winograd_correlation(Plan& plan, const std::string& name, int tile, const Correlation& c,
                              const Source& x, Sink& y);

/// With tiles of 4.
void add_winograd_kernel_gradient(Plan& plan, const std::string& name, const Correlation& forward,
                                  const Source& dy, const Source& x, Buffer* dkernel);

}  // namespace resnet::cpu
