#include "image/transforms/resample.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <vector>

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

template <class D, class T>
HWY_INLINE hn::Vec<D> add_weighted(D d, T weight, const T* values, hn::Vec<D> sum) {
  if constexpr (std::is_integral_v<T>) {
    return hn::Add(hn::Mul(hn::Set(d, weight), hn::LoadU(d, values)), sum);
  } else {
    return hn::MulAdd(hn::Set(d, weight), hn::LoadU(d, values), sum);
  }
}

template <class T>
void widen(const uint8_t* HWY_RESTRICT in, int64_t count, T* HWY_RESTRICT out) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(Ints()));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes) {
    const auto levels = hn::PromoteTo(Ints(), hn::LoadU(Bytes(), in + i));
    if constexpr (std::is_integral_v<T>) {
      hn::StoreU(levels, Ints(), out + i);
    } else {
      hn::StoreU(hn::ConvertTo(Lanes<T>(), levels), Lanes<T>(), out + i);
    }
  }
  for (; i < count; ++i) out[i] = in[i];
}

HWY_INLINE hn::Vec<Ints> to_level(const int32_t* sums) {
  const Ints d;
  const auto rounded =
      hn::ShiftRight<kFractionBits>(hn::Add(hn::LoadU(d, sums), hn::Set(d, 1 << (kFractionBits - 1))));
  return hn::Min(hn::Max(rounded, hn::Zero(d)), hn::Set(d, 255));
}

/// A pixel is one short vector. Its spare lanes land on the next pixel, which then overwrites them.
/// `kCount` is the number of taps where that is small enough to unroll, else 0.
template <class T, int kCount>
void blend_columns(const T* HWY_RESTRICT in, const Taps& taps, const T* weights, int channels,
                   T* HWY_RESTRICT out) {
  const hn::CappedTag<T, 4> d;
  const int count = kCount > 0 ? kCount : taps.count;
  for (const int first : taps.first) {
    const T* pixel = in + int64_t{first} * channels;
    // One round, unless the target has no vectors.
    for (int c = 0; c < 3; c += static_cast<int>(hn::Lanes(d))) {
      auto sum = hn::Mul(hn::Set(d, weights[0]), hn::LoadU(d, pixel + c));
#pragma GCC unroll 6
      for (int t = 1; t < count; ++t) sum = add_weighted(d, weights[t], pixel + t * channels + c, sum);
      hn::StoreU(sum, d, out + c);
    }
    weights += count;
    out += channels;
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
        values_(int64_t{view.width} * image.channels()),
        begin_(int64_t{std::ranges::min(taps_.first)} * image.channels()),
        end_(int64_t{std::ranges::max(taps_.first) + taps_.count} * image.channels()),
        input_(image.row_bytes() + kMaxLanes),
        rows_(rows_kept * (values_ + kMaxLanes)),
        held_(rows_kept, -1) {}

  const T* row(int y) {
    static constexpr decltype(&blend_columns<T, 0>) kBlend[] = {blend_columns<T, 0>, blend_columns<T, 1>,
                                                                blend_columns<T, 2>, blend_columns<T, 3>,
                                                                blend_columns<T, 4>, blend_columns<T, 5>};
    const int slot = y % static_cast<int>(held_.size());
    T* out = &rows_[slot * (values_ + kMaxLanes)];
    if (held_[slot] == y) return out;
    held_[slot] = y;
    widen(image_.row(y) + begin_, end_ - begin_, &input_[begin_]);
    kBlend[taps_.count < std::ssize(kBlend) ? taps_.count : 0](input_.data(), taps_, weights_.data(),
                                                               image_.channels(), out);
    if constexpr (std::is_integral_v<T>) {
      for (int64_t i = 0; i < values_; i += hn::Lanes(Ints())) hn::StoreU(to_level(out + i), Ints(), out + i);
    }
    return out;
  }

 private:
  const Image& image_;
  Taps taps_;
  std::vector<T> weights_;
  int64_t values_;
  int64_t begin_, end_;
  std::vector<T> input_;
  std::vector<T> rows_;
  std::vector<int> held_;
};

/// Adds up to four weighted rows to `sum`, or with `first`, replaces it by them.
template <class T, int kCount>
void blend_rows(RowCache<T>& cache, int y, const T* weights, bool first, int64_t count, T* HWY_RESTRICT sum) {
  const Lanes<T> d;
  const T* rows[kCount];
  for (int t = 0; t < kCount; ++t) rows[t] = cache.row(y + t);
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto value = first ? hn::Zero(d) : hn::LoadU(d, sum + i);
#pragma GCC unroll 4
    for (int t = 0; t < kCount; ++t) value = add_weighted(d, weights[t], rows[t] + i, value);
    hn::StoreU(value, d, sum + i);
  }
}

void narrow(const int32_t* HWY_RESTRICT in, int64_t count, uint8_t* HWY_RESTRICT out) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(Ints()));
  for (int64_t i = 0; i < count; i += lanes) {
    const auto bytes = hn::DemoteTo(Bytes(), to_level(in + i));
    uint8_t tail[kMaxLanes];
    hn::StoreU(bytes, Bytes(), i + lanes <= count ? out + i : tail);
    if (i + lanes > count) std::memcpy(out + i, tail, count - i);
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
    for (int t = 0; t < taps.count; t += 4) {
      kBlend[std::min(4, taps.count - t) - 1](cache, taps.first[y] + t, &weights[y * taps.count + t], t == 0,
                                              values, sum.data());
    }
    if constexpr (std::is_integral_v<T>) {
      narrow(sum.data(), values, static_cast<uint8_t*>(out) + y * values);
    } else {
      std::copy_n(sum.data(), values, static_cast<float*>(out) + y * values);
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
