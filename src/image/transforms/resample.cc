#include "image/transforms/resample.h"

#include <hwy/aligned_allocator.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <cstring>
#include <vector>

#include "core/shape.h"
#include "image/transforms/taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/transforms/resample.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace resnet::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

// T is float for TensorFlow's filters. For Pillow's it is int32_t, with its fixed point, and so its very
// pixels.
constexpr int kFractionBits = 22;

/// Rows have this many values to spare, so that no loop over them needs a tail.
constexpr int kMaxLanes = 16;
template <class T>
using Lanes = hn::CappedTag<T, kMaxLanes>;
using Ints = Lanes<int32_t>;
using Bytes = hn::Rebind<uint8_t, Ints>;

template <class T>
std::vector<T> weights_of(const Taps& taps) {
  std::vector<T> weights(taps.weights.size());
  std::ranges::transform(taps.weights, weights.begin(), [](double weight) {
    return static_cast<T>(std::is_integral_v<T> ? weight * (1 << kFractionBits) + std::copysign(0.5, weight)
                                                : weight);
  });
  return weights;
}

template <class T>
hwy::AlignedFreeUniquePtr<T[]> allocate(int64_t count) {
  auto values = hwy::AllocateAligned<T>(count);
  if (!values) throw std::bad_alloc();
  return values;
}

template <class D, class T>
HWY_INLINE hn::Vec<D> add_weighted(D d, T weight, const T* values, hn::Vec<D> sum) {
  if constexpr (std::is_integral_v<T>) {
    return hn::Add(hn::Mul(hn::Set(d, weight), hn::LoadU(d, values)), sum);
  } else {
    return hn::MulAdd(hn::Set(d, weight), hn::LoadU(d, values), sum);
  }
}

HWY_INLINE hn::Vec<Ints> to_level(hn::Vec<Ints> sums) {
  const Ints d;
  const auto rounded = hn::ShiftRight<kFractionBits>(hn::Add(sums, hn::Set(d, 1 << (kFractionBits - 1))));
  return hn::Min(hn::Max(rounded, hn::Zero(d)), hn::Set(d, 255));
}

// Columns are blended for a band of rows at once. A vector holds one pixel of each row, in four lanes.
constexpr int kPixelLanes = 4;
constexpr int kVectorLanes = hn::MaxLanes(Ints());
constexpr int kBandRows = std::max(kVectorLanes / kPixelLanes, 1);
constexpr int kBandLanes = kBandRows * kPixelLanes;
constexpr int kBlockBytes = 16;
template <class T>
using Band = std::array<T*, kBandRows>;

#if HWY_TARGET == HWY_SCALAR

template <class T>
void widen_pixels(const Band<const uint8_t>& rows, int64_t at, int channels, T* out) {
  for (int pixel = 0; pixel < kPixelLanes; ++pixel)
    std::copy_n(rows[0] + at + pixel * channels, kPixelLanes, out + pixel * kPixelLanes);
}

#else

template <class D>
HWY_INLINE hn::Vec<D> load_blocks(D d, const uint8_t* const* rows, int64_t at) {
  if constexpr (hn::MaxLanes(D()) == kBlockBytes) {
    return hn::LoadU(d, *rows + at);
  } else {
    const hn::Half<D> half;
    return hn::Combine(d, load_blocks(half, rows + hn::MaxLanes(half) / kBlockBytes, at),
                       load_blocks(half, rows, at));
  }
}

/// Four pixels, from a block of each row.
template <class T>
HWY_INLINE void widen_pixels(const Band<const uint8_t>& rows, int64_t at, int channels, T* out) {
  constexpr int32_t kZeros = static_cast<int32_t>(0x80808000);  // as indices, for the three upper bytes
  const Ints d;
  const auto blocks = hn::BitCast(d, load_blocks(hn::Repartition<uint8_t, Ints>(), rows.data(), at));
  const auto first = hn::Or(hn::And(hn::Iota(d, 0), hn::Set(d, kPixelLanes - 1)), hn::Set(d, kZeros));
#pragma GCC unroll 4
  for (int pixel = 0; pixel < kPixelLanes; ++pixel, out += kBandLanes) {
    const auto levels = hn::TableLookupBytesOr0(blocks, hn::Add(first, hn::Set(d, pixel * channels)));
    if constexpr (std::is_integral_v<T>) {
      hn::StoreU(levels, d, out);
    } else {
      hn::StoreU(hn::ConvertTo(Lanes<T>(), levels), Lanes<T>(), out);
    }
  }
}

#endif

template <class D, class T>
HWY_INLINE void store_blocks(hn::Vec<D> values, D d, T* const* rows, int64_t at) {
  if constexpr (hn::MaxLanes(D()) <= kPixelLanes) {
    hn::StoreU(values, d, *rows + at);
  } else {
    const hn::Half<D> half;
    store_blocks(hn::LowerHalf(values), half, rows, at);
    store_blocks(UpperHalf(half, values), half, rows + hn::MaxLanes(half) / kPixelLanes, at);
  }
}

/// The pixels from `first` to `end`, each to its own place in `out`, and up to three of junk.
template <class T>
void widen(const Band<const uint8_t>& rows, int64_t first, int64_t end, int channels, T* HWY_RESTRICT out) {
  int64_t x = first;
  for (; x * channels + kBlockBytes <= end * channels; x += kPixelLanes)
    widen_pixels(rows, x * channels, channels, out + x * kBandLanes);
  uint8_t tails[kBandRows][2 * kBlockBytes] = {};
  Band<const uint8_t> tail = {};
  for (int i = 0; i < kBandRows; ++i) {
    std::copy(rows[i] + x * channels, rows[i] + end * channels, tails[i]);
    tail[i] = tails[i];
  }
  for (int64_t at = 0; x < end; x += kPixelLanes, at += kPixelLanes * channels)
    widen_pixels(tail, at, channels, out + x * kBandLanes);
}

/// A pixel's spare lanes land on the next pixel, which then overwrites them. `kCount` is the number of taps
/// where that is small enough to unroll, else 0.
template <class T, int kCount>
void blend_columns(const T* HWY_RESTRICT in, const Taps& taps, const T* weights, int channels, Band<T> out) {
  const Lanes<T> d;
  const int count = kCount > 0 ? kCount : taps.count;
  int64_t at = 0;
  for (const int first : taps.first) {
    const T* pixel = in + int64_t{first} * kBandLanes;
    // One round, unless the target has no vectors.
    for (int c = 0; c < 3; c += kVectorLanes) {
      auto sum = hn::Mul(hn::Set(d, weights[0]), hn::LoadU(d, pixel + c));
#pragma GCC unroll 6
      for (int t = 1; t < count; ++t) sum = add_weighted(d, weights[t], pixel + t * kBandLanes + c, sum);
      if constexpr (std::is_integral_v<T>) sum = to_level(sum);
      store_blocks(sum, d, out.data(), at + c);
    }
    weights += count;
    at += channels;
  }
}

/// The input's rows, resampled horizontally when first asked for and kept while the next outputs need them.
template <class T>
class RowCache {
 public:
  RowCache(const Image& image, const View& view, int rows_kept)
      : image_(image),
        taps_(column_taps(view, image.width())),
        weights_(weights_of<T>(taps_)),
        stride_(round_up(int64_t{view.width} * image.channels(), kMaxLanes) + kMaxLanes),
        begin_(std::ranges::min(taps_.first)),
        end_(std::ranges::max(taps_.first) + taps_.count),
        held_(ceil_div(rows_kept, kBandRows) + 1, -1),
        input_(allocate<T>((end_ + kPixelLanes) * kBandLanes)),
        rows_(allocate<T>(std::ssize(held_) * kBandRows * stride_)) {
    std::fill_n(rows_.get(), std::ssize(held_) * kBandRows * stride_, T());
  }

  const T* row(int y) {
    const int band = y / kBandRows;
    const int slot = band % static_cast<int>(held_.size());
    T* first = &rows_[slot * kBandRows * stride_];
    if (held_[slot] != band) fill(band, first);
    held_[slot] = band;
    return first + y % kBandRows * stride_;
  }

 private:
  void fill(int band, T* first) {
    static constexpr decltype(&blend_columns<T, 0>) kBlend[] = {blend_columns<T, 0>, blend_columns<T, 1>,
                                                                blend_columns<T, 2>, blend_columns<T, 3>,
                                                                blend_columns<T, 4>, blend_columns<T, 5>};
    Band<const uint8_t> in = {};
    Band<T> out = {};
    for (int i = 0; i < kBandRows; ++i) {
      in[i] = image_.row(std::min(band * kBandRows + i, image_.height() - 1));
      out[i] = first + i * stride_;
    }
    widen(in, begin_, end_, image_.channels(), input_.get());
    kBlend[taps_.count < std::ssize(kBlend) ? taps_.count : 0](input_.get(), taps_, weights_.data(),
                                                               image_.channels(), out);
  }

  const Image& image_;
  Taps taps_;
  std::vector<T> weights_;
  int64_t stride_;
  int64_t begin_, end_;
  std::vector<int> held_;  // the band in each slot
  hwy::AlignedFreeUniquePtr<T[]> input_, rows_;
};

template <class T>
using Output = std::conditional_t<std::is_integral_v<T>, uint8_t, float>;

/// At most `room` of the values.
template <class T>
HWY_INLINE void store_output(hn::Vec<Lanes<T>> sums, Output<T>* out, int64_t room) {
  const bool fits = room >= static_cast<int64_t>(hn::Lanes(Lanes<T>()));
  Output<T> tail[kMaxLanes];
  if constexpr (std::is_integral_v<T>) {
    hn::StoreU(hn::DemoteTo(Bytes(), to_level(sums)), Bytes(), fits ? out : tail);
  } else {
    hn::StoreU(sums, Lanes<T>(), fits ? out : tail);
  }
  if (!fits) std::copy_n(tail, room, out);
}

/// Adds up to four weighted rows to `sum`, which the `first` replace. The last give their result to `out`.
template <class T, int kCount>
void blend_rows(RowCache<T>& cache, int y, const T* weights, bool first, int64_t count, T* HWY_RESTRICT sum,
                Output<T>* HWY_RESTRICT out) {
  const Lanes<T> d;
  const T* rows[kCount];
  for (int t = 0; t < kCount; ++t) rows[t] = cache.row(y + t);
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto value = first ? hn::Zero(d) : hn::LoadU(d, sum + i);
#pragma GCC unroll 4
    for (int t = 0; t < kCount; ++t) value = add_weighted(d, weights[t], rows[t] + i, value);
    out != nullptr ? store_output<T>(value, out + i, count - i) : hn::StoreU(value, d, sum + i);
  }
}

// Columns go first and are rounded to 8 bits, because Pillow's are.
template <class T>
void resample_as(const Image& region, const View& view, void* out) {
  static constexpr decltype(&blend_rows<T, 1>) kBlend[] = {blend_rows<T, 1>, blend_rows<T, 2>,
                                                           blend_rows<T, 3>, blend_rows<T, 4>};
  constexpr int kMaxRowsKept = 256;  // past this, computing rows again is better than keeping them
  const Taps taps = row_taps(view, region.height());
  const std::vector<T> weights = weights_of<T>(taps);
  RowCache<T> cache(region, view, std::min(taps.count, kMaxRowsKept));
  const int64_t values = int64_t{view.width} * region.channels();
  std::vector<T> sum(values + kMaxLanes);
  for (int64_t y = 0; y < view.height; ++y) {
    Output<T>* const row = static_cast<Output<T>*>(out) + y * values;
    for (int t = 0; t < taps.count; t += 4) {
      const int left = taps.count - t;
      kBlend[std::min(4, left) - 1](cache, taps.first[y] + t, &weights[y * taps.count + t], t == 0, values,
                                    sum.data(), left <= 4 ? row : nullptr);
    }
  }
}

void resample_image(const Image& region, const View& view, void* out) {
  (is_legacy(view.filter) ? resample_as<float> : resample_as<int32_t>)(region, view, out);
}

}  // namespace
}  // namespace resnet::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet {

HWY_EXPORT(resample_image);

void resample(const Image& region, const View& view, void* out) {
  HWY_DYNAMIC_DISPATCH(resample_image)(region, view, out);
}

}  // namespace resnet
#endif
