#pragma once

#include <cstdint>

#include "graph/node.h"

// Loops over arrays of floats. Each may read up to a block past the end of its inputs.
namespace resnet::cpu {

/// An elementwise operator on floats, with Bool as 0 and 1. Writes whole blocks. Not for Cast.
void apply_elementwise(Op op, const float* a, const float* b, const float* c, float* to, int64_t count);

/// to[i] = `op`(to[i], from[i]), for ReduceSum or ReduceMax.
void reduce_into(Op op, const float* from, float* to, int64_t count);

/// The sum of at most a few thousand floats; add longer runs up in double.
float sum_of(const float* from, int64_t count);

/// to[i] += from[i] where winners[i] is `tap`. Writes whole blocks.
void add_where_won(const float* from, const float* winners, float tap, float* to, int64_t count);

}  // namespace resnet::cpu
