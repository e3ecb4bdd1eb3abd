#include "image/resample.h"

#include <algorithm>
#include <cstring>
#include <vector>

#include "image/taps.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "image/resample.cc"
#include <hwy/foreach_target.h>
#include <hwy/highway.h>

HWY_BEFORE_NAMESPACE();
namespace resnet::HWY_NAMESPACE {
namespace {

namespace hn = hwy::HWY_NAMESPACE;

/// Rows of floats have this many to spare, so that no loop over them needs a tail.
constexpr int kMaxLanes = 16;
using Floats = hn::CappedTag<float, kMaxLanes>;
using Ints = hn::Rebind<int32_t, Floats>;
using Bytes = hn::Rebind<uint8_t, Floats>;

void widen(const uint8_t* HWY_RESTRICT in, int64_t count, float* HWY_RESTRICT out) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(Floats()));
  int64_t i = 0;
  for (; i + lanes <= count; i += lanes)
    hn::StoreU(hn::ConvertTo(Floats(), hn::PromoteTo(Ints(), hn::LoadU(Bytes(), in + i))), Floats(), out + i);
  for (; i < count; ++i) out[i] = in[i];
}

/// As Pillow rounds: halves go up.
HWY_INLINE hn::Vec<Ints> to_level(hn::Vec<Floats> value) {
  const Floats d;
  return hn::ConvertTo(Ints(),
                       hn::Min(hn::Max(hn::Add(value, hn::Set(d, 0.5F)), hn::Zero(d)), hn::Set(d, 255.0F)));
}

void round_to_levels(float* row, int64_t count) {
  for (int64_t i = 0; i < count; i += hn::Lanes(Floats()))
    hn::StoreU(hn::ConvertTo(Floats(), to_level(hn::LoadU(Floats(), row + i))), Floats(), row + i);
}

/// A pixel is one short vector. Its spare lanes land on the next pixel, which then overwrites them.
/// `kCount` is the number of taps where that is small enough to unroll, else 0.
template <int kCount>
void blend_columns(const float* HWY_RESTRICT in, const Taps& taps, int channels, float* HWY_RESTRICT out) {
  const hn::CappedTag<float, 4> d;
  const int count = kCount > 0 ? kCount : taps.count;
  const float* weights = taps.weights.data();
  for (const int first : taps.first) {
    const float* pixel = in + int64_t{first} * channels;
    // One round, unless the target has no vectors.
    for (int c = 0; c < 3; c += static_cast<int>(hn::Lanes(d))) {
      auto sum = hn::Mul(hn::Set(d, weights[0]), hn::LoadU(d, pixel + c));
#pragma GCC unroll 6
      for (int t = 1; t < count; ++t)
        sum = hn::MulAdd(hn::Set(d, weights[t]), hn::LoadU(d, pixel + t * channels + c), sum);
      hn::StoreU(sum, d, out + c);
    }
    weights += count;
    out += channels;
  }
}

/// The input's rows, resampled horizontally when first asked for and kept while the next outputs need them.
class RowCache {
 public:
  RowCache(const Image& image, const View& view, int rows_kept)
      : image_(image),
        taps_(column_taps(view, image.width())),
        rounds_(!is_legacy(view.filter) && taps_.count > 1),
        values_(int64_t{view.width} * image.channels()),
        begin_(int64_t{std::ranges::min(taps_.first)} * image.channels()),
        end_(int64_t{std::ranges::max(taps_.first) + taps_.count} * image.channels()),
        input_(image.row_bytes() + kMaxLanes),
        rows_(rows_kept * (values_ + kMaxLanes)),
        held_(rows_kept, -1) {}

  const float* row(int y) {
    static constexpr decltype(&blend_columns<0>) kBlend[] = {blend_columns<0>, blend_columns<1>,
                                                             blend_columns<2>, blend_columns<3>,
                                                             blend_columns<4>, blend_columns<5>};
    const int slot = y % static_cast<int>(held_.size());
    float* out = &rows_[slot * (values_ + kMaxLanes)];
    if (held_[slot] == y) return out;
    held_[slot] = y;
    widen(image_.row(y) + begin_, end_ - begin_, &input_[begin_]);
    kBlend[taps_.count < std::ssize(kBlend) ? taps_.count : 0](input_.data(), taps_, image_.channels(), out);
    if (rounds_) round_to_levels(out, values_);
    return out;
  }

 private:
  const Image& image_;
  Taps taps_;
  bool rounds_;
  int64_t values_;
  int64_t begin_, end_;
  std::vector<float> input_;
  std::vector<float> rows_;
  std::vector<int> held_;
};

/// Adds up to four weighted rows to `sum`, or with `first`, replaces it by them.
template <int kCount>
void blend_rows(RowCache& cache, int y, const float* weights, bool first, int64_t count,
                float* HWY_RESTRICT sum) {
  const Floats d;
  const float* rows[kCount];
  for (int t = 0; t < kCount; ++t) rows[t] = cache.row(y + t);
  for (int64_t i = 0; i < count; i += hn::Lanes(d)) {
    auto value = first ? hn::Zero(d) : hn::LoadU(d, sum + i);
#pragma GCC unroll 4
    for (int t = 0; t < kCount; ++t)
      value = hn::MulAdd(hn::Set(d, weights[t]), hn::LoadU(d, rows[t] + i), value);
    hn::StoreU(value, d, sum + i);
  }
}

void narrow(const float* HWY_RESTRICT in, int64_t count, uint8_t* HWY_RESTRICT out) {
  const auto lanes = static_cast<int64_t>(hn::Lanes(Floats()));
  for (int64_t i = 0; i < count; i += lanes) {
    const auto bytes = hn::DemoteTo(Bytes(), to_level(hn::LoadU(Floats(), in + i)));
    uint8_t tail[kMaxLanes];
    hn::StoreU(bytes, Bytes(), i + lanes <= count ? out + i : tail);
    if (i + lanes > count) std::memcpy(out + i, tail, count - i);
  }
}

// Columns go first and are rounded to 8 bits, because Pillow's are.
void resample_image(const Image& region, const View& view, void* out) {
  static constexpr decltype(&blend_rows<1>) kBlend[] = {blend_rows<1>, blend_rows<2>, blend_rows<3>,
                                                        blend_rows<4>};
  constexpr int kMaxRowsKept = 256;  // past this, computing rows again is better than keeping them
  const Taps taps = row_taps(view, region.height());
  RowCache cache(region, view, std::min(taps.count, kMaxRowsKept));
  const int64_t values = int64_t{view.width} * region.channels();
  std::vector<float> sum(values + kMaxLanes);
  for (int64_t y = 0; y < view.height; ++y) {
    for (int t = 0; t < taps.count; t += 4) {
      kBlend[std::min(4, taps.count - t) - 1](cache, taps.first[y] + t, &taps.weights[y * taps.count + t],
                                              t == 0, values, sum.data());
    }
    if (is_legacy(view.filter)) {
      std::copy_n(sum.data(), values, static_cast<float*>(out) + y * values);
    } else {
      narrow(sum.data(), values, static_cast<uint8_t*>(out) + y * values);
    }
  }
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
