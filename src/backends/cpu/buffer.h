#pragma once

#include <cstdint>
#include <string>

#include "backends/cpu/element.h"
#include "core/shape.h"

namespace resnet::cpu {

/// Kernels work on blocks of this many floats: one cache line, and a whole number of vectors on any target.
inline constexpr int64_t kBlock = 16;

constexpr int64_t whole_blocks(int64_t floats) { return round_up(floats, kBlock); }

/// A stride of at least `floats` that is an odd number of cache lines, so that rows spread over all sets.
constexpr int64_t skewed_stride(int64_t floats) { return (ceil_div(floats, kBlock) | 1) * kBlock; }

inline constexpr int64_t kBlockBytes = kBlock * kFloatBytes;

/// Memory that a program's steps read and write. Large bfloat16 activations are held as such, and levels and
/// input images as bytes. A graph's other values take four bytes each: I32 values are stored as they are, and
/// the rest as floats.
struct Buffer {
  enum class Home {
    Arena,     ///< shared with other buffers and programs; lasts from its first use in a run to its last
    Cache,     ///< computed from variables and constants alone; lasts until a variable changes
    Variable,  ///< the back end's storage for `variable`
    Constant,  ///< the program's own
  };

  int64_t size = 0;  ///< in elements
  Element element = Element::F32;
  Home home = Home::Arena;
  std::string variable;
  int64_t offset = 0;     ///< in its home, in bytes; a multiple of `kBlockBytes`
  float* data = nullptr;  ///< set before each run

  /// `data`, for elements that are not floats.
  template <class T>
  T* data_as() const {
    return reinterpret_cast<T*>(data);
  }
  Pointer at(int64_t index) const { return Pointer(element, data) + index; }

  int64_t bytes() const { return size * bytes_of(element); }
  /// The bytes to set aside. A block may be loaded from any element, so one more block follows.
  int64_t footprint() const { return round_up(bytes(), kBlockBytes) + kBlockBytes; }
};

/// The floats to set aside for `floats` of them, by the rule of `Buffer::footprint`.
constexpr int64_t padded_floats(int64_t floats) { return whole_blocks(floats) + kBlock; }

}  // namespace resnet::cpu
