#pragma once

#include "backends/cpu/kernels/correlation.h"
#include "backends/cpu/kernels/quantized_conv.h"

namespace resnet::cpu {

bool suits_quantized_winograd(const Correlation& c);

void add_quantized_winograd(Plan& plan, const Correlation& c, const QuantizedOperands& in, Sink& y);

}  // namespace resnet::cpu
