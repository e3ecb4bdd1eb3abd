#pragma once

#include <cstdint>

#include "backends/cpu/buffer.h"

namespace resnet::cpu {

/// An instruction multiplies so many neighbouring levels by their weights, and adds them up in one lane.
inline constexpr int64_t kLaneBytes = 4;

/// Rows of a register tile without VNNI. Work is cut at multiples of it.
inline constexpr int64_t kByteTileRows = 4;

/// Where a block of filters holds weight k of filter f: [depth / kLaneBytes][kBlock][kLaneBytes].
constexpr int64_t packed_place(int64_t k, int64_t f) {
  return (k / kLaneBytes * kBlock + f) * kLaneBytes + k % kLaneBytes;
}

/// c = (a b + starts) * scales, where the sums are exact. The columns come in whole blocks.
struct ByteProduct {
  int64_t rows = 0;
  int64_t depth = 0;  ///< a multiple of `kQuadSpan`
  int64_t blocks = 0;

  const uint8_t* a = nullptr;  ///< row-major
  int64_t a_row = 0;
  const int8_t* b = nullptr;       ///< block after block
  bool within_quad_limit = false;  ///< all of b: see graph/quantization.h
  const int32_t* starts = nullptr;
  const float* scales = nullptr;
  float* c = nullptr;  ///< row-major
  int64_t c_row = 0;
};

void multiply_bytes(const ByteProduct& product);

}  // namespace resnet::cpu
