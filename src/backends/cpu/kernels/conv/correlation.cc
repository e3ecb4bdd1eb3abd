#include "backends/cpu/kernels/conv/correlation.h"

#include <algorithm>

#include "backends/cpu/simd/arrays.h"
#include "backends/cpu/simd/runs.h"
#include "backends/cpu/simd/transpose.h"

namespace resnet::cpu {
namespace {

// Along one axis: the taps that reach the input positions phase, phase + stride, ..., in the order that makes
// the gradient a plain correlation over dy.
struct Phase {
  int64_t positions, taps, first_tap, before;

  Phase(int64_t phase, int64_t size, int64_t window, int64_t stride, int64_t padding)
      : positions(ceil_div(size - phase, stride)),
        taps(ceil_div(window - (phase + padding) % stride, stride)),
        first_tap((phase + padding) % stride + (taps - 1) * stride),
        before(taps - 1 - (phase + padding) / stride) {}
};

}  // namespace

void Correlation::read_taps(int64_t y, int64_t x, Range some_channels, int64_t filter, float* to) const {
  const int64_t count = std::min(kBlock, filters - filter);
  const int64_t size = some_channels.size();
  float* from = taps.weights->data + taps.first + y * taps.y_stride + x * taps.x_stride +
                some_channels.begin * taps.channel_stride + filter * taps.filter_stride;
  if (count < kBlock) std::fill_n(to, size * kBlock, 0.0F);
  if (taps.filter_stride == 1 && count == kBlock) {
    copy_runs(from, taps.channel_stride, size, kBlock, to, kBlock);
  } else if (taps.channel_stride == 1) {
    interleave_runs(from, taps.filter_stride, count, size, to);
  } else {
    for (int64_t f = 0; f < count; ++f) {
      const float* column = from + f * taps.filter_stride;
      for (int64_t c = 0, stride = taps.channel_stride; c < size; ++c)
        to[c * kBlock + f] = column[c * stride];
    }
  }
  if (taps.zero_point != 0) {
    for (float* block = to; block != to + size * kBlock; block += kBlock) {
      for (int64_t f = 0; f < count; ++f) block[f] -= taps.zero_point;
    }
  }
  if (taps.filter_scale == nullptr) return;
  for (float* block = to; block != to + size * kBlock; block += kBlock) {
    apply_elementwise(Op::Mul, block, taps.filter_scale->data + filter, nullptr, block, kBlock);
  }
}

Correlation forward_correlation(const Convolution& conv, Buffer* kernel, Buffer* filter_scale) {
  const WindowAttrs& w = conv.window;
  const int64_t tap = conv.channels * conv.filters;
  return {.batch = conv.batch,
          .height = w.image_height,
          .width = w.image_width,
          .channels = conv.channels,
          .filters = conv.filters,
          .taps_high = w.height,
          .taps_wide = w.width,
          .stride = w.stride,
          .top = w.padding.top,
          .left = w.padding.left,
          .rows = w.output_height(),
          .columns = w.output_width(),
          .taps = {kernel, 0, w.width * tap, tap, conv.filters, 1, filter_scale},
          .output_height = w.output_height(),
          .output_width = w.output_width()};
}

std::vector<Correlation> backward_correlations(const Convolution& conv, Buffer* kernel) {
  const WindowAttrs& w = conv.window;
  const int64_t tap = conv.channels * conv.filters;
  std::vector<Correlation> phases;
  for (int64_t top = 0; top < std::min<int64_t>(w.stride, w.image_height); ++top) {
    for (int64_t left = 0; left < std::min<int64_t>(w.stride, w.image_width); ++left) {
      const Phase y(top, w.image_height, w.height, w.stride, w.padding.top);
      const Phase x(left, w.image_width, w.width, w.stride, w.padding.left);
      phases.push_back({.batch = conv.batch,
                        .height = w.output_height(),
                        .width = w.output_width(),
                        .channels = conv.filters,
                        .filters = conv.channels,
                        .taps_high = y.taps,
                        .taps_wide = x.taps,
                        .top = y.before,
                        .left = x.before,
                        .rows = y.positions,
                        .columns = x.positions,
                        .taps = {kernel, (y.first_tap * w.width + x.first_tap) * tap,
                                 -w.stride * (w.width * tap), -w.stride * tap, 1, conv.filters},
                        .output_height = w.image_height,
                        .output_width = w.image_width,
                        .grid_step = w.stride,
                        .grid_top = top,
                        .grid_left = left});
    }
  }
  return phases;
}

}  // namespace resnet::cpu
