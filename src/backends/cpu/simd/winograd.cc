#include "backends/cpu/simd/winograd.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

using hn::Add;
using hn::Sub;

HWY_INLINE Vec times(float factor, Vec x) { return hn::Mul(splat(factor), x); }
HWY_INLINE Vec plus(Vec sum, float factor, Vec x) { return hn::MulAdd(splat(factor), x, sum); }
HWY_INLINE Vec minus(Vec sum, float factor, Vec x) { return hn::NegMulAdd(splat(factor), x, sum); }

// F(4, 3) evaluates at 0, +-a, +-b and infinity. With a = 1/sqrt(2) and b = sqrt(2) no coefficient is far
// from 1, which rounds several times better than the customary 1 and 2.
constexpr float kA = 0.70710678118654752F;
constexpr float kB = 1.41421356237309505F;
constexpr float kWeightOfA = -2.0F / 3;  // 1 / (2 a^2 (a^2 - b^2))
constexpr float kWeightOfB = 1.0F / 6;

// F(3, 3) evaluates at 0, +-1, 2 and infinity.
constexpr float kSixth = 1.0F / 6;

// Each one-dimensional transform maps kIn vectors to kOut.
template <int kTile>
struct InputTransform {
  static constexpr int kIn = kTile + 2, kOut = kTile + 2;
  static HWY_INLINE void apply(const Vec* d, Vec* r) {
    if constexpr (kTile == 2) {
      r[0] = Sub(d[0], d[2]);
      r[1] = Add(d[1], d[2]);
      r[2] = Sub(d[2], d[1]);
      r[3] = Sub(d[3], d[1]);
    } else if constexpr (kTile == 3) {
      r[3] = Sub(d[3], d[1]);
      r[0] = plus(r[3], 2, Sub(d[0], d[2]));
      r[1] = Sub(r[3], Add(d[1], d[2]));
      r[2] = plus(r[3], 3, Sub(d[1], d[2]));
      r[4] = minus(Sub(d[4], d[2]), 2, r[3]);
    } else {
      const Vec even_a = minus(d[4], 2, d[2]), odd_a = minus(d[3], 2, d[1]);
      const Vec even_b = minus(d[4], 0.5F, d[2]), odd_b = minus(d[3], 0.5F, d[1]);
      r[0] = minus(Add(d[0], d[4]), 2.5F, d[2]);
      r[1] = plus(even_a, kA, odd_a);
      r[2] = minus(even_a, kA, odd_a);
      r[3] = plus(even_b, kB, odd_b);
      r[4] = minus(even_b, kB, odd_b);
      r[5] = minus(Add(d[1], d[5]), 2.5F, d[3]);
    }
  }
};

template <int kTile>
struct KernelTransform {
  static constexpr int kIn = 3, kOut = kTile + 2;
  static HWY_INLINE void apply(const Vec* g, Vec* r) {
    r[0] = g[0];
    r[kOut - 1] = g[2];
    if constexpr (kTile == 2) {
      const Vec even = times(0.5F, Add(g[0], g[2]));
      r[1] = plus(even, 0.5F, g[1]);
      r[2] = minus(even, 0.5F, g[1]);
    } else if constexpr (kTile == 3) {
      const Vec even = Add(g[0], g[2]);
      r[0] = times(0.5F, g[0]);
      r[1] = times(-0.5F, Add(even, g[1]));
      r[2] = times(kSixth, Sub(g[1], even));
      r[3] = times(kSixth, plus(plus(g[0], 2, g[1]), 4, g[2]));
    } else {
      const Vec even_a = times(kWeightOfA, plus(g[0], 0.5F, g[2]));
      const Vec even_b = times(kWeightOfB, plus(g[0], 2, g[2]));
      r[1] = plus(even_a, kWeightOfA * kA, g[1]);
      r[2] = minus(even_a, kWeightOfA * kA, g[1]);
      r[3] = plus(even_b, kWeightOfB * kB, g[1]);
      r[4] = minus(even_b, kWeightOfB * kB, g[1]);
    }
  }
};

template <int kTile>
struct OutputTransform {
  static constexpr int kIn = kTile + 2, kOut = kTile;
  static HWY_INLINE void apply(const Vec* m, Vec* y) {
    const Vec even_a = Add(m[1], m[2]), odd_a = Sub(m[1], m[2]);
    if constexpr (kTile == 2) {
      y[0] = Add(m[0], even_a);
      y[1] = Add(odd_a, m[3]);
    } else if constexpr (kTile == 3) {
      y[0] = Add(Add(m[0], even_a), m[3]);
      y[1] = plus(odd_a, 2, m[3]);
      y[2] = plus(Add(even_a, m[4]), 4, m[3]);
    } else {
      const Vec even_b = Add(m[3], m[4]), odd_b = Sub(m[3], m[4]);
      y[0] = Add(Add(m[0], even_a), even_b);
      y[1] = plus(times(kA, odd_a), kB, odd_b);
      y[2] = plus(times(0.5F, even_a), 2, even_b);
      y[3] = plus(plus(m[5], 0.5F * kA, odd_a), 2 * kB, odd_b);
    }
  }
};

template <int kTile>
struct OutputGradientTransform {
  static constexpr int kIn = kTile, kOut = kTile + 2;
  static HWY_INLINE void apply(const Vec* y, Vec* m) {
    m[0] = y[0];
    m[kOut - 1] = y[kIn - 1];
    if constexpr (kTile == 3) {
      const Vec even = Add(y[0], y[2]);
      m[1] = Add(even, y[1]);
      m[2] = Sub(even, y[1]);
      m[3] = plus(plus(y[0], 2, y[1]), 4, y[2]);
    } else {
      const Vec even_a = plus(y[0], 0.5F, y[2]), odd_a = plus(y[1], 0.5F, y[3]);
      const Vec even_b = plus(y[0], 2, y[2]), odd_b = plus(y[1], 2, y[3]);
      m[1] = plus(even_a, kA, odd_a);
      m[2] = minus(even_a, kA, odd_a);
      m[3] = plus(even_b, kB, odd_b);
      m[4] = minus(even_b, kB, odd_b);
    }
  }
};

template <int kTile>
struct KernelGradientTransform {
  static constexpr int kIn = kTile + 2, kOut = 3;
  static HWY_INLINE void apply(const Vec* u, Vec* g) {
    if constexpr (kTile == 3) {
      const Vec at_one = times(-0.5F, u[1]);
      const Vec even = minus(at_one, kSixth, u[2]), odd = plus(at_one, kSixth, u[2]);
      g[0] = plus(plus(even, 0.5F, u[0]), kSixth, u[3]);
      g[1] = plus(odd, 2 * kSixth, u[3]);
      g[2] = plus(Add(even, u[4]), 4 * kSixth, u[3]);
    } else {
      const Vec even_a = times(kWeightOfA, Add(u[1], u[2])), even_b = times(kWeightOfB, Add(u[3], u[4]));
      g[0] = Add(Add(u[0], even_a), even_b);
      g[1] = plus(times(kWeightOfA * kA, Sub(u[1], u[2])), kWeightOfB * kB, Sub(u[3], u[4]));
      g[2] = plus(plus(u[5], 0.5F, even_a), 2, even_b);
    }
  }
};

// For levels, whose other transforms are in whole_winograd.cc.
struct WholeKernelTransform {
  static constexpr int kIn = 3, kOut = 6;
  static HWY_INLINE void apply(const Vec* g, Vec* r) {
    const Vec even = Add(g[0], g[2]);
    r[0] = times(15, g[0]);
    r[1] = times(-5, Add(even, g[1]));
    r[2] = times(5, Sub(even, g[1]));
    r[3] = plus(plus(g[0], 2, g[1]), 4, g[2]);
    r[4] = Sub(minus(times(2, g[1]), 4, g[0]), g[2]);
    r[5] = times(15, g[2]);
  }
};

// One line of blocks.
template <class Transform, class To>
HWY_INLINE void transform_line(const float* from, int64_t from_stride, To* to, int64_t to_stride) {
  RESNET_UNROLLED
  for (int v = 0; v < kBlock; v += kLanes) {
    Vec in[Transform::kIn], out[Transform::kOut];
    RESNET_UNROLLED
    for (int i = 0; i < Transform::kIn; ++i) in[i] = load(from + i * from_stride + v);
    Transform::apply(in, out);
    RESNET_UNROLLED
    for (int i = 0; i < Transform::kOut; ++i) store(out[i], to + i * to_stride + v);
  }
}

// A square of blocks: down its columns, then along its rows.
template <class Transform>
HWY_INLINE void transform_square(const float* from, int64_t from_stride, float* to, int64_t to_column,
                                 int64_t to_row) {
  constexpr int64_t kRow = Transform::kIn * kBlock;
  HWY_ALIGN float half[Transform::kOut * kRow];
  for (int x = 0; x < Transform::kIn; ++x) {
    transform_line<Transform>(from + x * from_stride, Transform::kIn * from_stride, half + x * kBlock, kRow);
  }
  for (int y = 0; y < Transform::kOut; ++y)
    transform_line<Transform>(half + y * kRow, kBlock, to + y * to_row, to_column);
}

// Transforms `count` neighbouring columns of an image, as the source computes them, into `to`.
// Rows outside `rows` are padding.
template <class Transform, bool kPadded, class Reader>
HWY_INLINE void transform_columns(const Reader reader, int64_t element, int64_t pixel_stride,
                                  int64_t row_stride, Range rows, int64_t channel, int64_t count, float* to) {
  for (int v = 0; v < kBlock; v += kLanes) {
    const auto coefficients = reader.coefficients_at(channel + v);
    for (int64_t x = 0; x < count; ++x) {
      Vec in[Transform::kIn], out[Transform::kOut];
      RESNET_UNROLLED
      for (int y = 0; y < Transform::kIn; ++y) {
        const bool inside = !kPadded || (y >= rows.begin && y < rows.end);
        in[y] = inside ? reader.at(element + x * pixel_stride + y * row_stride + v, coefficients) : zero();
      }
      Transform::apply(in, out);
      RESNET_UNROLLED
      for (int y = 0; y < Transform::kOut; ++y) store(out[y], to + (x * Transform::kOut + y) * kBlock + v);
    }
  }
}

// Neighbouring tiles share columns, so the columns are transformed once for the whole row of tiles.
template <class Transform, int kTile, class To>
void transform_tiles(const Source& source, const TileRow& row, Range channels, const Transformed to) {
  constexpr int64_t kColumn = Transform::kOut * kBlock;
  HWY_ALIGN float columns[(kLongestTileRow * kTile + 2) * kColumn];
  const int64_t count = row.count;
  const int64_t span = (count - 1) * kTile + Transform::kIn;
  const int64_t first = std::clamp<int64_t>(-row.left, 0, span);
  const int64_t last = std::clamp<int64_t>(row.width - row.left, first, span);
  const Range rows = {-row.top, row.height - row.top};
  const bool padded = rows.begin > 0 || rows.end < Transform::kIn;
  const int64_t pixel = source.channels;
  const int64_t corner = ((row.image * row.height + row.top) * row.width + row.left + first) * pixel;
  for (int64_t i = 0; i < first * kColumn; i += kLanes) store(zero(), columns + i);
  for (int64_t i = last * kColumn; i < span * kColumn; i += kLanes) store(zero(), columns + i);

  To* block = to.data.as<To>();
  for (int64_t c = channels.begin; c < channels.end; c += kBlock, block += to.block_stride) {
    with_reader(source, [&](const auto reader) HWY_ATTR {
      float* inside = columns + first * kColumn;
      if (padded) {
        transform_columns<Transform, true>(reader, corner + c, pixel, row.width * pixel, rows, c,
                                           last - first, inside);
      } else {
        transform_columns<Transform, false>(reader, corner + c, pixel, row.width * pixel, rows, c,
                                            last - first, inside);
      }
    });
    for (int y = 0; y < Transform::kOut; ++y) {
      To* points = block + y * Transform::kOut * to.point_stride;
      for (int64_t t = 0; t < count; ++t) {
        transform_line<Transform>(columns + t * kTile * kColumn + y * kBlock, kColumn,
                                  points + t * to.tile_stride, to.point_stride);
      }
    }
  }
}

void transform_inputs(const Source& source, const TileRow& row, Range channels, const Transformed& to) {
  if (row.tile == 4) return transform_tiles<InputTransform<4>, 4, float>(source, row, channels, to);
  if (row.tile == 3) return transform_tiles<InputTransform<3>, 3, float>(source, row, channels, to);
  with_type_of(to.data, [&]<class To>(To*) HWY_ATTR {
    transform_tiles<InputTransform<2>, 2, To>(source, row, channels, to);
  });
}

void transform_output_gradients(const Source& source, const TileRow& row, Range channels,
                                const Transformed& to) {
  if (row.tile == 3) return transform_tiles<OutputGradientTransform<3>, 3, float>(source, row, channels, to);
  transform_tiles<OutputGradientTransform<4>, 4, float>(source, row, channels, to);
}

template <int kTile>
void restore_tiles(int64_t count, int64_t blocks, const Transformed from, float* to) {
  const int64_t pixel = blocks * kBlock;
  for (int64_t t = 0; t < count; ++t) {
    for (int64_t b = 0; b < blocks; ++b) {
      transform_square<OutputTransform<kTile>>(
          from.data.as<float>() + t * from.tile_stride + b * from.block_stride, from.point_stride,
          to + t * kTile * pixel + b * kBlock, pixel, count * kTile * pixel);
    }
  }
}

void restore_outputs(int tile, int64_t count, int64_t blocks, const Transformed& from, float* to) {
  if (tile == 2) return restore_tiles<2>(count, blocks, from, to);
  if (tile == 3) return restore_tiles<3>(count, blocks, from, to);
  restore_tiles<4>(count, blocks, from, to);
}

template <class Transform>
void transform_squares(const float* from, int64_t from_stride, int64_t count, float* to, int64_t to_stride) {
  for (int64_t i = 0; i < count * kBlock; i += kBlock) {
    transform_square<Transform>(from + i, from_stride, to + i, to_stride, Transform::kOut * to_stride);
  }
}

void transform_kernels(int tile, Element operand, const float* taps, int64_t tap_stride, int64_t count,
                       float* to, int64_t point_stride) {
  if (operand == Element::I16)
    return transform_squares<WholeKernelTransform>(taps, tap_stride, count, to, point_stride);
  if (tile == 2) return transform_squares<KernelTransform<2>>(taps, tap_stride, count, to, point_stride);
  if (tile == 3) return transform_squares<KernelTransform<3>>(taps, tap_stride, count, to, point_stride);
  transform_squares<KernelTransform<4>>(taps, tap_stride, count, to, point_stride);
}

void restore_kernel_gradients(int tile, const float* from, int64_t point_stride, int64_t count, float* taps,
                              int64_t tap_stride) {
  if (tile == 3)
    return transform_squares<KernelGradientTransform<3>>(from, point_stride, count, taps, tap_stride);
  transform_squares<KernelGradientTransform<4>>(from, point_stride, count, taps, tap_stride);
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(transform_inputs);
HWY_EXPORT(transform_output_gradients);
HWY_EXPORT(restore_outputs);
HWY_EXPORT(transform_kernels);
HWY_EXPORT(restore_kernel_gradients);

void transform_inputs(const Source& source, const TileRow& row, Range channels, const Transformed& to) {
  HWY_DYNAMIC_DISPATCH(transform_inputs)(source, row, channels, to);
}

void transform_output_gradients(const Source& source, const TileRow& row, Range channels,
                                const Transformed& to) {
  HWY_DYNAMIC_DISPATCH(transform_output_gradients)(source, row, channels, to);
}

void restore_outputs(int tile, int64_t count, int64_t blocks, const Transformed& from, float* to) {
  HWY_DYNAMIC_DISPATCH(restore_outputs)(tile, count, blocks, from, to);
}

void transform_kernels(int tile, Element operand, const float* taps, int64_t tap_stride, int64_t count,
                       float* to, int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_kernels)(tile, operand, taps, tap_stride, count, to, point_stride);
}

void restore_kernel_gradients(int tile, const float* from, int64_t point_stride, int64_t count, float* taps,
                              int64_t tap_stride) {
  HWY_DYNAMIC_DISPATCH(restore_kernel_gradients)(tile, from, point_stride, count, taps, tap_stride);
}

}  // namespace resnet::cpu
#endif
