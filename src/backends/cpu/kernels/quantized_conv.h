#pragma once

#include "backends/cpu/kernels/convolution.h"

namespace resnet::cpu {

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
