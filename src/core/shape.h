#pragma once

#include <string>

#include "resnet/tensor.h"

namespace resnet {

/// The product of the sizes. Throws Error if one is negative (`kBatch` too) or the product passes 2^48.
int64_t element_count(const Shape& shape);

/// Elements between neighbours on each axis of a row-major array.
Shape row_major_strides(const Shape& shape);

bool has_batch(const Shape& shape);

/// Such as "[batch, 32, 32, 3]".
std::string to_string(const Shape& shape);

constexpr int64_t ceil_div(int64_t a, int64_t b) { return (a + b - 1) / b; }
constexpr int64_t round_up(int64_t a, int64_t multiple) { return ceil_div(a, multiple) * multiple; }

}  // namespace resnet
