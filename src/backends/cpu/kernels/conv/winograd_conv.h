#pragma once

#include "backends/cpu/kernels/conv/algorithm.h"

// 3x3 convolutions of stride 1, with a quarter of the multiplications.
namespace resnet::cpu {

/// For levels. With more, four times a sum might not fit in 32 bits.
inline constexpr int64_t kMostWordChannels = 1024;

bool suits_winograd(const Correlation& c);
int64_t winograd_tile_count(const Correlation& c, int tile);

/// Where the micro-kernel takes pairs, the channels must be even.
void add_winograd_correlation(Plan& plan, const std::string& name, const Algorithm& algorithm,
                              const Correlation& c, const Source& x, Sink& y);

/// In floats, with tiles of 3 or 4.
void add_winograd_kernel_gradient(Plan& plan, const std::string& name, int tile, const Correlation& forward,
                                  const Source& dy, const Source& x, Buffer* dkernel);

}  // namespace resnet::cpu
