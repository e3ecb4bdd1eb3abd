#pragma once

#include "backends/cpu/element.h"

namespace resnet::cpu {

/// The pixels under one row of a depthwise convolution's results, for some blocks of channels.
struct DepthwiseRow {
  /// One for each row of taps that lies on the image. In each, block b of column x is `first + b *
  /// block_stride + x * column_stride` elements on, which are F32 or BF16.
  void* const* lines = nullptr;
  int64_t line_count = 0;
  Element element = Element::F32;
  int64_t first = 0, block_stride = 0, column_stride = 0;
  int64_t blocks = 0;
  /// Result x takes tap j from column `x * stride - left + j`, if that is among the image's `width`.
  int64_t columns = 0, taps_wide = 0, stride = 1, left = 0, width = 0;
};

/// The taps of the first line and block. The next block's come kBlock later.
struct DepthwiseTaps {
  const float* first = nullptr;
  int64_t y_stride = 0, x_stride = 0;
};

/// Block b of result x goes to `to + x * to_stride + b * kBlock`.
void correlate_depthwise(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride);

/// Adds to `sums`, which are [line][tap][...] with `tap_stride` between taps. `dy` is
/// [block][column][kBlock].
void add_depthwise_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* sums,
                            int64_t tap_stride);

}  // namespace resnet::cpu
