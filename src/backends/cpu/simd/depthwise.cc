// One row of a depthwise convolution, a vector of channels at a time. A tile of neighbouring results stays in
// registers, and each pixel is loaded once for all the taps that it meets.
#include "backends/cpu/simd/depthwise.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/depthwise.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// Maps are 7, 14, 28, ... wide at the usual image size. Seven sums and seven taps fit in 16 registers.
constexpr int kTileColumns = 7;
constexpr bool kHas32Registers = kLanes == 16 || HWY_ARCH_ARM_A64;

// Where one vector of channels begins: in each line, and among a pixel's channels.
template <class Visit>
HWY_INLINE void for_each_vector(const DepthwiseRow& row, const Visit& visit) {
  for (int64_t block = 0; block < row.blocks; ++block) {
    for (int lane = 0; lane < kBlock; lane += kLanes)
      visit((row.first_block + block) * row.block_stride + row.first_column * kBlock + lane, block, lane);
  }
}

// Calls `meet(pixel, column, tap)` wherever a tile of results has a tap on a pixel of one line.
template <int kTaps, int kStride, int kColumns, class Meet>
HWY_INLINE void for_each_meeting(const float* line, const Meet& meet) {
  _Pragma("GCC unroll 64") for (int i = 0; i < (kColumns - 1) * kStride + kTaps; ++i) {
    const Vec pixel = in_register(load(line + i * kBlock));
    RESNET_UNROLLED
    for (int tap = 0; tap < kTaps; ++tap) {
      if (i >= tap && (i - tap) % kStride == 0 && (i - tap) / kStride < kColumns)
        meet(pixel, (i - tap) / kStride, tap);
    }
  }
}

template <int kTaps, int kStride, int kColumns>
HWY_INLINE void correlate_tile(const DepthwiseRow& row, int64_t start, DepthwiseTaps taps, float* to,
                               int64_t to_stride) {
  Vec sums[kColumns];
  RESNET_UNROLLED
  for (Vec& sum : sums) sum = zero();
  for (int64_t line = 0; line < row.line_count; ++line, taps.first += taps.y_stride) {
    Vec weights[kTaps];
    RESNET_UNROLLED
    for (int tap = 0; tap < kTaps; ++tap) weights[tap] = load(taps.first + tap * taps.x_stride);
    for_each_meeting<kTaps, kStride, kColumns>(row.lines[line] + start,
                                               [&](Vec pixel, int column, int tap) HWY_ATTR {
                                                 sums[column] = accumulate(sums[column], pixel, weights[tap]);
                                               });
  }
  RESNET_UNROLLED
  for (int column = 0; column < kColumns; ++column, to += to_stride) store(sums[column], to);
}

template <int kTaps, int kStride>
void correlate_row(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) HWY_ATTR {
    const int64_t channel = block * kBlock + lane;
    const DepthwiseTaps own = {taps.first + channel, taps.y_stride, taps.x_stride};
    int64_t x = 0;
    const auto cover = [&]<int kColumns>(int64_t least) HWY_ATTR {
      for (; row.columns - x >= least; x += kColumns) {
        correlate_tile<kTaps, kStride, kColumns>(row, start + x * kStride * kBlock, own,
                                                 to + x * to_stride + channel, to_stride);
      }
    };
    if constexpr (kHas32Registers) cover.template operator()<2 * kTileColumns>(2 * kTileColumns);
    cover.template operator()<kTileColumns>(kTileColumns - kDepthwiseOverrun);
    cover.template operator()<2>(1);
  });
}

void correlate_any_row(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) HWY_ATTR {
    const int64_t channel = block * kBlock + lane;
    for (int64_t x = 0; x < row.columns; ++x) {
      Vec sum = zero();
      for (int64_t line = 0; line < row.line_count; ++line) {
        const float* pixels = row.lines[line] + start + x * row.stride * kBlock;
        const float* weights = taps.first + line * taps.y_stride + channel;
        for (int64_t tap = 0; tap < row.taps_wide; ++tap)
          sum = hn::MulAdd(load(pixels + tap * kBlock), load(weights + tap * taps.x_stride), sum);
      }
      store(sum, to + x * to_stride + channel);
    }
  });
}

void correlate_depthwise(const DepthwiseRow& row, const DepthwiseTaps& taps, float* to, int64_t to_stride) {
  const auto is = [&](int taps_wide, int stride) {
    return row.taps_wide == taps_wide && row.stride == stride;
  };
  if (is(3, 1)) return correlate_row<3, 1>(row, taps, to, to_stride);
  if (is(5, 1)) return correlate_row<5, 1>(row, taps, to, to_stride);
  if (is(7, 1)) return correlate_row<7, 1>(row, taps, to, to_stride);
  if (is(3, 2)) return correlate_row<3, 2>(row, taps, to, to_stride);
  if (is(5, 2)) return correlate_row<5, 2>(row, taps, to, to_stride);
  // The phases of a strided layer's gradient.
  if (is(1, 1)) return correlate_row<1, 1>(row, taps, to, to_stride);
  if (is(2, 1)) return correlate_row<2, 1>(row, taps, to, to_stride);
  correlate_any_row(row, taps, to, to_stride);
}

// Neighbouring columns add to different copies of the sums, so that no addition waits for the one before.
template <int kTaps>
constexpr int kSumCopies = kHas32Registers || kTaps <= 3 ? 2 : 1;

template <int kTaps, int kStride, int kColumns>
HWY_INLINE void add_tile_gradient(const float* pixels, const float* dy,
                                  Vec (&sums)[kSumCopies<kTaps>][kTaps]) {
  Vec gradients[kColumns];
  RESNET_UNROLLED
  for (int column = 0; column < kColumns; ++column)
    gradients[column] = in_register(load(dy + column * kBlock));
  for_each_meeting<kTaps, kStride, kColumns>(pixels, [&](Vec pixel, int column, int tap) HWY_ATTR {
    Vec& sum = sums[column % kSumCopies<kTaps>][tap];
    sum = accumulate(sum, pixel, gradients[column]);
  });
}

template <int kTaps, int kStride>
void add_row_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* totals,
                      int64_t tap_stride) {
  for_each_vector(row, [&](int64_t start, int64_t block, int lane) HWY_ATTR {
    const float* own_dy = dy + block * dy_block_stride + lane;
    float* total = totals + block * kBlock + lane;
    for (int64_t line = 0; line < row.line_count; ++line) {
      const float* pixels = row.lines[line] + start;
      Vec sums[kSumCopies<kTaps>][kTaps];
      RESNET_UNROLLED
      for (int i = 0; i < kSumCopies<kTaps> * kTaps; ++i) sums[i / kTaps][i % kTaps] = zero();
      int64_t x = 0;
      for (; x + kTileColumns <= row.columns; x += kTileColumns)
        add_tile_gradient<kTaps, kStride, kTileColumns>(pixels + x * kStride * kBlock, own_dy + x * kBlock,
                                                        sums);
      for (; x < row.columns; ++x)
        add_tile_gradient<kTaps, kStride, 1>(pixels + x * kStride * kBlock, own_dy + x * kBlock, sums);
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
        const float* pixels = row.lines[line] + start + tap * kBlock;
        Vec sum = zero();
        for (int64_t x = 0; x < row.columns; ++x)
          sum = hn::MulAdd(load(pixels + x * row.stride * kBlock), load(own_dy + x * kBlock), sum);
        store(hn::Add(load(total), sum), total);
      }
    }
  });
}

void add_depthwise_gradient(const DepthwiseRow& row, const float* dy, int64_t dy_block_stride, float* sums,
                            int64_t tap_stride) {
  const auto is = [&](int taps_wide, int stride) {
    return row.taps_wide == taps_wide && row.stride == stride;
  };
  if (is(3, 1)) return add_row_gradient<3, 1>(row, dy, dy_block_stride, sums, tap_stride);
  if (is(5, 1)) return add_row_gradient<5, 1>(row, dy, dy_block_stride, sums, tap_stride);
  if (is(7, 1)) return add_row_gradient<7, 1>(row, dy, dy_block_stride, sums, tap_stride);
  if (is(3, 2)) return add_row_gradient<3, 2>(row, dy, dy_block_stride, sums, tap_stride);
  if (is(5, 2)) return add_row_gradient<5, 2>(row, dy, dy_block_stride, sums, tap_stride);
  add_any_row_gradient(row, dy, dy_block_stride, sums, tap_stride);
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
