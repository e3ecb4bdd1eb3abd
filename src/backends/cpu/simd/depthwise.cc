// One row of a depthwise convolution, a vector of channels at a time. A tile of neighbouring results stays in
// registers, and each pixel is loaded once for all the taps that it meets.
#include "backends/cpu/simd/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// Maps are 7, 14, 28, ... wide at the usual image size. Seven sums and seven taps fit in 16 registers.
constexpr int kTileColumns = 7;
constexpr bool kHas32Registers = kLanes == 16 || HWY_ARCH_ARM_A64;

// Calls `visit(start, block, lane)` for each vector of channels. `start` is its place in each line's first
// column.
template <class Visit>
HWY_INLINE void for_each_vector(const DepthwiseRow& row, const Visit& visit) {
  for (int64_t block = 0; block < row.blocks; ++block) {
    for (int lane = 0; lane < kBlock; lane += kLanes)
      visit(row.first + block * row.block_stride + lane, block, lane);
  }
}

// True unless the padding is as wide as the window. A tile can then leave the image only near its two ends.
bool every_result_meets_the_image(const DepthwiseRow& row) {
  return row.left < row.taps_wide && (row.columns - 1) * row.stride - row.left < row.width;
}

// The pixels of one line under a tile of results.
template <class T, int kTaps, int kStride, int kColumns>
struct TilePixels {
  static constexpr int kCount = (kColumns - 1) * kStride + kTaps;
  int64_t step;
  int64_t begin, end;  // of those on the image

  HWY_INLINE TilePixels(const DepthwiseRow& row, int64_t x)
      : step(row.column_stride), begin(row.left - x * kStride), end(begin + row.width) {}

  // Calls `meet(pixel, column, tap)` wherever the tile has a tap on a pixel.
  template <class Meet>
  HWY_INLINE void for_each_meeting(const void* line, int64_t start, const Meet& meet) const {
    const T* at = static_cast<const T*>(line) + (start - begin * step);
    _Pragma("GCC unroll 64") for (int i = 0; i < kCount; ++i, at = stepped(at, step)) {
      if (i < kTaps - 1 && i < begin) continue;
      if (i > kCount - kTaps && i >= end) continue;
      const Vec pixel = in_register(load(at));
      RESNET_UNROLLED
      for (int tap = 0; tap < kTaps; ++tap) {
        if (i >= tap && (i - tap) % kStride == 0 && (i - tap) / kStride < kColumns)
          meet(pixel, (i - tap) / kStride, tap);
      }
    }
  }
};

// Writes results x to x + kColumns, in all the channels.
template <class T, int kTaps, int kStride, int kColumns>
void correlate_tile(const DepthwiseRow& given_row, int64_t x, const DepthwiseTaps taps, float* to,
                    int64_t to_stride) {
  const DepthwiseRow row = given_row;  // which no store can change
  const TilePixels<T, kTaps, kStride, kColumns> pixels(row, x);
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) RESNET_INLINED {
    const int64_t channel = block * kBlock + lane;
    Vec sums[kColumns];
    RESNET_UNROLLED
    for (Vec& sum : sums) sum = zero();
    for (int64_t line = 0; line < row.line_count; ++line) {
      Vec weights[kTaps];
      RESNET_UNROLLED
      for (int tap = 0; tap < kTaps; ++tap)
        weights[tap] = load(taps.first + channel + line * taps.y_stride + tap * taps.x_stride);
      pixels.for_each_meeting(row.lines[line], start, [&](Vec pixel, int column, int tap) RESNET_INLINED {
        sums[column] = accumulate(sums[column], pixel, weights[tap]);
      });
    }
    float* result = to + x * to_stride + channel;
    RESNET_UNROLLED
    for (int column = 0; column < kColumns; ++column, result = stepped(result, to_stride))
      store(sums[column], result);
  });
}

template <class T, int kTaps, int kStride>
void correlate_row(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  int64_t x = 0;
  // Where only `least` columns are left, a tile moves back over results that it computes again.
  const auto cover = [&]<int kColumns>(int64_t least) HWY_ATTR {
    for (; row.columns >= kColumns && row.columns - x >= least; x += kColumns)
      correlate_tile<T, kTaps, kStride, kColumns>(row, std::min(x, row.columns - kColumns), taps, to,
                                                  to_stride);
  };
  if constexpr (kHas32Registers) cover.template operator()<2 * kTileColumns>(2 * kTileColumns - 2);
  cover.template operator()<kTileColumns>(kTileColumns - 2);
  cover.template operator()<4>(2);
  cover.template operator()<1>(1);
}

// For the rare shapes: the pixel under one tap of one result.
HWY_INLINE Vec any_pixel(const DepthwiseRow& row, int64_t line, int64_t start, int64_t x, int64_t tap) {
  const int64_t column = x * row.stride - row.left + tap;
  if (column < 0 || column >= row.width) return zero();
  return load(Pointer(row.element, row.lines[line]) + (start + column * row.column_stride));
}

void correlate_any_row(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) HWY_ATTR {
    const int64_t channel = block * kBlock + lane;
    for (int64_t x = 0; x < row.columns; ++x) {
      Vec sum = zero();
      for (int64_t line = 0; line < row.line_count; ++line) {
        const float* weights = taps.first + line * taps.y_stride + channel;
        for (int64_t tap = 0; tap < row.taps_wide; ++tap)
          sum = hn::MulAdd(any_pixel(row, line, start, x, tap), load(weights + tap * taps.x_stride), sum);
      }
      store(sum, to + x * to_stride + channel);
    }
  });
}

bool has_shape(const DepthwiseRow& row, int taps_wide, int stride) {
  return row.taps_wide == taps_wide && row.stride == stride && every_result_meets_the_image(row);
}

void correlate_depthwise(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  with_type_of(Pointer(row.element, nullptr), [&]<class T>(T*) HWY_ATTR {
    if (has_shape(row, 3, 1)) return correlate_row<T, 3, 1>(row, taps, to, to_stride);
    if (has_shape(row, 5, 1)) return correlate_row<T, 5, 1>(row, taps, to, to_stride);
    if (has_shape(row, 7, 1)) return correlate_row<T, 7, 1>(row, taps, to, to_stride);
    if (has_shape(row, 3, 2)) return correlate_row<T, 3, 2>(row, taps, to, to_stride);
    if (has_shape(row, 5, 2)) return correlate_row<T, 5, 2>(row, taps, to, to_stride);
    // The phases of a strided layer's gradient.
    if (has_shape(row, 1, 1)) return correlate_row<T, 1, 1>(row, taps, to, to_stride);
    if (has_shape(row, 2, 1)) return correlate_row<T, 2, 1>(row, taps, to, to_stride);
    correlate_any_row(row, taps, to, to_stride);
  });
}

// Neighbouring columns add to different copies of the sums, so that no addition waits for the one before.
template <int kTaps>
constexpr int kSumCopies = kHas32Registers || kTaps <= 3 ? 2 : 1;

template <class T, int kTaps, int kStride, int kColumns>
HWY_INLINE void add_tile_gradient(const DepthwiseRow& row, const void* line, int64_t start, int64_t x,
                                  const float* dy, Vec (&sums)[kSumCopies<kTaps>][kTaps]) {
  Vec gradients[kColumns];
  RESNET_UNROLLED
  for (int column = 0; column < kColumns; ++column)
    gradients[column] = in_register(load(dy + (x + column) * kBlock));
  const TilePixels<T, kTaps, kStride, kColumns> pixels(row, x);
  pixels.for_each_meeting(line, start, [&](Vec pixel, int column, int tap) RESNET_INLINED {
    Vec& sum = sums[column % kSumCopies<kTaps>][tap];
    sum = accumulate(sum, pixel, gradients[column]);
  });
}

template <class T, int kTaps, int kStride>
void add_row_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* totals,
                      int64_t tap_stride) {
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) HWY_ATTR {
    const float* own_dy = dy + block * dy_block_stride + lane;
    float* total = totals + block * kBlock + lane;
    for (int64_t line = 0; line < row.line_count; ++line) {
      Vec sums[kSumCopies<kTaps>][kTaps];
      RESNET_UNROLLED
      for (int i = 0; i < kSumCopies<kTaps> * kTaps; ++i) sums[i / kTaps][i % kTaps] = zero();
      int64_t x = 0;
      for (; x + kTileColumns <= row.columns; x += kTileColumns)
        add_tile_gradient<T, kTaps, kStride, kTileColumns>(row, row.lines[line], start, x, own_dy, sums);
      for (; x < row.columns; ++x)
        add_tile_gradient<T, kTaps, kStride, 1>(row, row.lines[line], start, x, own_dy, sums);
      RESNET_UNROLLED
      for (int tap = 0; tap < kTaps; ++tap, total += tap_stride) {
        Vec sum = sums[0][tap];
        if constexpr (kSumCopies<kTaps> == 2) sum = hn::Add(sum, sums[1][tap]);
        store(hn::Add(load(total), sum), total);
      }
    }
  });
}

void add_any_row_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* totals,
                          int64_t tap_stride) {
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) HWY_ATTR {
    const float* own_dy = dy + block * dy_block_stride + lane;
    float* total = totals + block * kBlock + lane;
    for (int64_t line = 0; line < row.line_count; ++line) {
      for (int64_t tap = 0; tap < row.taps_wide; ++tap, total += tap_stride) {
        Vec sum = zero();
        for (int64_t x = 0; x < row.columns; ++x)
          sum = hn::MulAdd(any_pixel(row, line, start, x, tap), load(own_dy + x * kBlock), sum);
        store(hn::Add(load(total), sum), total);
      }
    }
  });
}

void add_depthwise_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* sums,
                            int64_t tap_stride) {
  with_type_of(Pointer(row.element, nullptr), [&]<class T>(T*) HWY_ATTR {
    if (has_shape(row, 3, 1)) return add_row_gradient<T, 3, 1>(row, dy, dy_block_stride, sums, tap_stride);
    if (has_shape(row, 5, 1)) return add_row_gradient<T, 5, 1>(row, dy, dy_block_stride, sums, tap_stride);
    if (has_shape(row, 7, 1)) return add_row_gradient<T, 7, 1>(row, dy, dy_block_stride, sums, tap_stride);
    if (has_shape(row, 3, 2)) return add_row_gradient<T, 3, 2>(row, dy, dy_block_stride, sums, tap_stride);
    if (has_shape(row, 5, 2)) return add_row_gradient<T, 5, 2>(row, dy, dy_block_stride, sums, tap_stride);
    add_any_row_gradient(row, dy, dy_block_stride, sums, tap_stride);
  });
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(correlate_depthwise);
HWY_EXPORT(add_depthwise_gradient);

void correlate_depthwise(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(correlate_depthwise)(row, taps, to, to_stride);
}

void add_depthwise_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* sums,
                            int64_t tap_stride) {
  HWY_DYNAMIC_DISPATCH(add_depthwise_gradient)(row, dy, dy_block_stride, sums, tap_stride);
}

}  // namespace resnet::cpu
#endif
