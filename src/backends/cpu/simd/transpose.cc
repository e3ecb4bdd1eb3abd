#include "backends/cpu/simd/transpose.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/buffer.h"

namespace resnet::cpu {
namespace {

// The compiler's own vectors, since every target has shuffles of four lanes and wider ones gain little here.
constexpr int64_t kSide = 4;
using Quad = float __attribute__((vector_size(kSide * sizeof(float))));

void transpose_square(const float* from, int64_t from_stride, float* to) {
  Quad in[kSide];
  for (int64_t i = 0; i < kSide; ++i) std::memcpy(&in[i], from + i * from_stride, sizeof(Quad));
  const Quad upper_left = __builtin_shufflevector(in[0], in[1], 0, 4, 1, 5);
  const Quad upper_right = __builtin_shufflevector(in[0], in[1], 2, 6, 3, 7);
  const Quad lower_left = __builtin_shufflevector(in[2], in[3], 0, 4, 1, 5);
  const Quad lower_right = __builtin_shufflevector(in[2], in[3], 2, 6, 3, 7);
  const auto store = [&](int64_t row, Quad values) {
    std::memcpy(to + row * kBlock, &values, sizeof values);
  };
  store(0, __builtin_shufflevector(upper_left, lower_left, 0, 1, 4, 5));
  store(1, __builtin_shufflevector(upper_left, lower_left, 2, 3, 6, 7));
  store(2, __builtin_shufflevector(upper_right, lower_right, 0, 1, 4, 5));
  store(3, __builtin_shufflevector(upper_right, lower_right, 2, 3, 6, 7));
}

}  // namespace

void interleave_runs(const float* from, int64_t from_stride, int64_t runs, int64_t length, float* to) {
  if (runs < kBlock) std::fill_n(to, length * kBlock, 0.0F);
  const int64_t squared_runs = runs - runs % kSide;
  const int64_t squared_length = length - length % kSide;
  for (int64_t i = 0; i < squared_length; i += kSide) {
    for (int64_t run = 0; run < squared_runs; run += kSide)
      transpose_square(from + run * from_stride + i, from_stride, to + i * kBlock + run);
  }
  for (int64_t run = 0; run < runs; ++run) {
    for (int64_t i = run < squared_runs ? squared_length : 0; i < length; ++i)
      to[i * kBlock + run] = from[run * from_stride + i];
  }
}

}  // namespace resnet::cpu
