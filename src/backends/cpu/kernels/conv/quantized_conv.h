#pragma once

#include "backends/cpu/kernels/conv/convolution.h"

namespace resnet::cpu {

enum class Direction { ToLevels, FromLevels };

/// Each channel's factor and offset, as a Sink or a Source takes them. A null `scale` is 1, and a null
/// `zero_point` 0. Both repeat if there are more channels.
Buffer* add_level_coefficients(Plan& plan, Direction direction, int64_t channels, Buffer* scale = nullptr,
                               Buffer* zero_point = nullptr);

/// The inputs of `quantized_conv2d`. Only `levels` holds bytes.
struct QuantizedOperands {
  Buffer* levels = nullptr;
  Buffer* zero_point = nullptr;
  Buffer* kernel = nullptr;
  Buffer* filter_scale = nullptr;
};

/// `norm_scale`, if not null, multiplies the filters' own scales.
void add_quantized_convolution(Plan& plan, const Convolution& conv, QuantizedOperands in, Buffer* norm_scale,
                               Sink& y);

}  // namespace resnet::cpu
