#pragma once

#include <cstdint>
#include <string>

#include "core/shape.h"

namespace resnet::cpu {

/// Kernels work on blocks of this many floats: one cache line, and a whole number of vectors on any target.
inline constexpr int64_t kBlock = 16;

constexpr int64_t whole_blocks(int64_t floats) { return round_up(floats, kBlock); }

/// A stride of at least `floats` that is an odd number of cache lines, so that rows spread over all sets.
constexpr int64_t skewed_stride(int64_t floats) { return (ceil_div(floats, kBlock) | 1) * kBlock; }

/// Memory that a program's steps read and write. Every element takes four bytes: I32 values are stored as
/// they are, and all other types as floats.
struct Buffer {
  enum class Home {
    Arena,     ///< shared with other buffers and programs; lasts from its first use in a run to its last
    Cache,     ///< computed from variables and constants alone; lasts until a variable changes
    Variable,  ///< the back end's storage for `variable`
    Constant,  ///< the program's own
  };

  int64_t size = 0;
  Home home = Home::Arena;
  std::string variable;
  int64_t offset = 0;     ///< in its home
  float* data = nullptr;  ///< set before each run

  /// Storage for `size` elements. A block may be loaded from any element, so one more block follows.
  static constexpr int64_t footprint(int64_t size) { return whole_blocks(size) + kBlock; }
};

}  // namespace resnet::cpu
