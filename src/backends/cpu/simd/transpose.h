#pragma once

#include <cstdint>

namespace resnet::cpu {

/// Transposes up to kBlock runs of `length` floats into [length][kBlock], with zeros for the runs that are
/// missing.
void interleave_runs(const float* from, int64_t from_stride, int64_t runs, int64_t length, float* to);

}  // namespace resnet::cpu
