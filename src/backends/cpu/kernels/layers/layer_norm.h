#pragma once

#include "backends/cpu/simd/rows.h"

namespace resnet::cpu {

struct LayerNorm {
  Buffer* x = nullptr;
  int64_t channels = 0;
  double epsilon = 0;
};

void add_layer_norm(Plan& plan, const LayerNorm& norm, Buffer* gamma, Buffer* beta, Buffer* y);
void add_layer_norm_input_gradient(Plan& plan, const LayerNorm& norm, Buffer* dy, Buffer* gamma, Sink& dx);
void add_layer_norm_gamma_gradient(Plan& plan, const LayerNorm& norm, Buffer* dy, Buffer* dgamma);

}  // namespace resnet::cpu
