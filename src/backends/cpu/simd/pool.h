#pragma once

#include "backends/cpu/simd/rows.h"
#include "graph/node.h"

namespace resnet::cpu {

struct Pooling {
  int64_t batch = 0;
  WindowAttrs window;
  bool average = false;
  /// If given, each maximum's tap, which its gradient needs. The first of equals wins, and so does the first
  /// NaN.
  Buffer* winners = nullptr;
};

/// The rows of the image under row `y` of the results.
inline Range window_rows(const WindowAttrs& w, int64_t y) {
  const int64_t top = y * w.stride - w.padding.top;
  return {std::max<int64_t>(top, 0), std::min<int64_t>(top + w.height, w.image_height)};
}

inline Range window_columns(const WindowAttrs& w, int64_t x) {
  const int64_t left = x * w.stride - w.padding.left;
  return {std::max<int64_t>(left, 0), std::min<int64_t>(left + w.width, w.image_width)};
}

/// Writes some lines of the results, which are numbered through the batch. `x` is not Activated or Quantized.
void pool_lines(const Pooling& pooling, const Source& x, Range lines, const Buffer* y);

}  // namespace resnet::cpu
