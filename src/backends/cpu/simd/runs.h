#pragma once

#include "backends/cpu/buffer.h"

// Moving runs of values, and changing their Element on the way. Strides count elements. Each function may
// read up to a cache line past the end of a run.
namespace resnet::cpu {

/// Copies `rows` runs of `count` values, and up to a vector of junk after each. The two sides have one
/// Element, or one is F32 and the other BF16, or U8 becomes F32.
void copy_runs(Pointer from, int64_t from_stride, int64_t rows, int64_t count, Pointer to, int64_t to_stride);

/// The same from floats to F32 or BF16, with no junk.
void store_runs(const float* from, int64_t from_stride, int64_t rows, int64_t count, Pointer to,
                int64_t to_stride);

/// `count` values as floats: where they lie if that is what they are, and otherwise in `scratch`.
inline const float* as_floats(Pointer from, int64_t count, float* scratch) {
  if (from.element() == Element::F32) return from.as<float>();
  copy_runs(from, 0, 1, count, scratch, 0);
  return scratch;
}

/// Completes the last lane of rows that have an odd number of values. Junk there could be NaN, which a weight
/// of zero would not hide.
inline void zero_bf16_column(Pointer column, int64_t stride, int64_t rows) {
  for (int64_t r = 0; r < rows; ++r) column.as<Bf16>()[r * stride] = {};
}

/// Floats that have only bfloat16's digits. Writes whole vectors.
void round_to_bf16(const float* from, int64_t count, float* to);

/// Turns rows of floats into rows of a product's lanes: each lane takes the values that lie under one another
/// in `values_in_lane(element)` rows, and zeros where the rows run out. Integers are signed, and must fit.
/// Writes whole vectors. `to` may be `from`, if the strides are the same.
void pack_lanes(Element element, const float* from, int64_t from_stride, int64_t rows, int64_t count,
                float* to, int64_t to_stride);

/// Adds `rows` runs of `count` values to `sums`, each times its like in `factors` unless that is null. All
/// take whole blocks.
void add_runs(Pointer from, const float* factors, int64_t stride, int64_t rows, int64_t count, float* sums);

}  // namespace resnet::cpu
