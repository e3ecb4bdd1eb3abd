#pragma once

#include "backends/cpu/simd/rows.h"

// The part of `finish_rows` that touches bytes.
namespace resnet::cpu {

/// For a sink that quantises, or whose addend is Quantized. It gathers no sums.
void store_byte_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride);

}  // namespace resnet::cpu
