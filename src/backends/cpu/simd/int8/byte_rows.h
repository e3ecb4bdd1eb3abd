#pragma once

#include "backends/cpu/simd/rows.h"

// The parts of `load_rows` and `finish_rows` that touch bytes.
namespace resnet::cpu {

/// For a Quantized source.
void load_byte_rows(const Source& source, Rows rows, Range channels, float* to, int64_t row_stride,
                    int64_t block_stride);

/// For a sink that quantises, or whose addend is Quantized. It gathers no sums.
void store_byte_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride);

}  // namespace resnet::cpu
