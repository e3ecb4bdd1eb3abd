#pragma once

#include "backends/cpu/plan.h"
#include "backends/cpu/simd/products/micro_kernels.h"

namespace resnet::cpu {

struct Attention {
  int64_t batch = 0, tokens = 0, heads = 0, head_size = 0;
  Buffer* qkv = nullptr;  ///< [batch, tokens, 3, heads, head_size]
  const MicroKernel* kernel = nullptr;
};

void add_attention(Plan& plan, const Attention& attention, Buffer* y);
void add_attention_gradient(Plan& plan, const Attention& attention, Buffer* dy, Buffer* dqkv);

}  // namespace resnet::cpu
