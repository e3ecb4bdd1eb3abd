#pragma once

#include <vector>

#include "backends/cpu/kernels/conv/convolution.h"

namespace resnet::cpu {

/// Kernel taps in any order: weight (y, x, c, f) is at `first + y * y_stride + ...`.
struct Taps {
  Buffer* weights = nullptr;
  int64_t first = 0, y_stride = 0, x_stride = 0, channel_stride = 0, filter_stride = 0;
  Buffer* filter_scale = nullptr;
  /// For levels: a weight is its level less this.
  float zero_point = 0;
};

/// One sweep of taps over images, which is all that the algorithms know. A convolution is one; its input
/// gradient is one for each phase of the stride, each filling a grid of the result's pixels.
struct Correlation {
  int64_t batch = 0, height = 0, width = 0, channels = 0, filters = 0;
  int64_t taps_high = 0, taps_wide = 0;
  /// Result (y, x) takes tap (i, j) from pixel (y * stride - top + i, x * stride - left + j).
  int64_t stride = 1, top = 0, left = 0;
  int64_t rows = 0, columns = 0;
  Taps taps;
  /// Result (y, x) is pixel (grid_top + y * grid_step, grid_left + x * grid_step) of the output.
  int64_t output_height = 0, output_width = 0;
  int64_t grid_step = 1, grid_top = 0, grid_left = 0;
  /// In a grouped convolution, where its channels begin in the input and its filters in the output.
  int64_t first_channel = 0, first_filter = 0;
  /// The direct algorithm pads each row of taps to a multiple of it, with weights of zero.
  int64_t depth_unit = 1;

  /// For levels: the bytes that lie under a row of taps outside the image, and the `starts` and `scales` of a
  /// Product.
  Buffer* outside = nullptr;
  Buffer* sum_starts = nullptr;
  Buffer* sum_scales = nullptr;

  int64_t results() const { return batch * rows * columns; }
  int64_t tap_row() const { return taps_wide * channels; }
  int64_t depth() const { return taps_high * tap_row(); }
  int64_t padded_tap_row() const { return round_up(tap_row(), depth_unit); }
  int64_t padded_depth() const { return taps_high * padded_tap_row(); }
  double flops() const {
    return 2.0 * static_cast<double>(results()) * static_cast<double>(depth() * filters);
  }
  bool is_first_phase() const { return grid_top == 0 && grid_left == 0; }
  Range in_input(Range some_channels) const { return some_channels.shifted(first_channel); }
  Range in_output(Range some_filters) const { return some_filters.shifted(first_filter); }
  /// True if result i reads pixel i alone.
  bool pointwise() const {
    return taps_high == 1 && taps_wide == 1 && stride == 1 && top == 0 && left == 0 && rows == height &&
           columns == width;
  }

  /// Copies tap (y, x) of some channels for the block of filters at `filter`, one block a channel, with zeros
  /// past the last filter.
  void read_taps(int64_t y, int64_t x, Range some_channels, int64_t filter, float* to) const;
};

Correlation forward_correlation(const Convolution& conv, Buffer* kernel, Buffer* filter_scale);
std::vector<Correlation> backward_correlations(const Convolution& conv, Buffer* kernel);

}  // namespace resnet::cpu
