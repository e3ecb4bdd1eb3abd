// Reading a Source, and what reading and writing rows have in common. Compiled once for each Highway target.
#if defined(RESNET_READER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_READER_INL_H
#undef RESNET_READER_INL_H
#else
#define RESNET_READER_INL_H
#endif

#include <utility>

#include "backends/cpu/simd/elements-inl.h"
#include "backends/cpu/simd/rows.h"
#include "core/error.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

/// Rows are read and written down a panel of channels at a time, whose constants stay in registers. A row of
/// it fills a cache line.
inline constexpr int kPanelVectors = std::max(kVectors, 2);

/// Among these, every panel begins at the start of a block.
HWY_INLINE Range in_whole_blocks(Range channels) {
  return {channels.begin, channels.begin + whole_blocks(channels.size())};
}

/// The processor's own prefetcher falls behind a loop that also computes, so each row of a panel asks for a
/// like share of the rows that come next.
class RowsAhead {
 public:
  HWY_INLINE RowsAhead(Rows rows, Range channels, int64_t row_size)
      : channels_(channels), rows_(rows.count), row_step_(rows.step * row_size) {
    constexpr int32_t kLeastElementsAhead = 1024;
    const int64_t least_rows = kLeastElementsAhead / std::max(static_cast<int32_t>(channels.size()), 1) + 1;
    first_ = rows.first * row_size + std::max(least_rows, rows.count) * row_step_;
  }

  struct Walk {
    int64_t element, step;

    HWY_INLINE int64_t next() { return std::exchange(element, element + step); }
  };

  /// For the panel of kWidth vectors at channel c. Memory is much faster in order, so whole rows are asked
  /// for in order.
  template <int kWidth>
  HWY_INLINE Walk for_panel(int64_t c) const {
    if (channels_.size() == row_step_) return {first_ + c * rows_, kWidth * kLanes};
    return {first_ + c, row_step_};
  }

 private:
  Range channels_;
  int64_t rows_, row_step_, first_;
};

/// A Source's formula, with its pointers in registers.
template <Source::Kind kKind, class T>
struct Reader {
  static constexpr bool kHasOther = kKind == Source::Kind::NormGrad;
  const T* x;
  const T* other;
  const float* coefficients;
  int64_t stride;

  explicit Reader(const Source& source)
      : x(source.x->data_as<T>()),
        other(kHasOther ? source.other->data_as<T>() : nullptr),
        coefficients(kKind == Source::Kind::Plain ? nullptr : source.coefficients->data),
        stride(whole_blocks(source.channels)) {}

  struct Coefficients {
    Vec scale, shift, other_scale;
  };

  HWY_INLINE Coefficients coefficients_at(int64_t channel) const {
    if constexpr (kKind == Source::Kind::Plain) return {zero(), zero(), zero()};
    const float* at = coefficients + channel;
    return {load(at), load(at + stride), kKind == Source::Kind::NormGrad ? load(at + 2 * stride) : zero()};
  }

  HWY_INLINE Vec at(int64_t element, const Coefficients& c) const {
    if constexpr (kKind == Source::Kind::Plain) return load(x + element);
    const Vec affine = hn::MulAdd(load(x + element), c.scale, c.shift);
    if constexpr (kKind == Source::Kind::AffineRelu) return rectify(affine);
    if constexpr (kKind == Source::Kind::NormGrad)
      return hn::MulAdd(load(other + element), c.other_scale, affine);
    return affine;
  }
};

/// Calls `use` with the Reader of `source`'s kind and type. That is not Activated or Quantized.
template <class Use>
HWY_INLINE void with_reader(const Source& source, const Use& use) {
  using enum Source::Kind;
  with_type_of(source.x->at(0), [&]<class T>(T*) RESNET_INLINED {
    switch (source.kind) {
      case Plain: return use(Reader<Plain, T>(source));
      case Affine: return use(Reader<Affine, T>(source));
      case AffineRelu: return use(Reader<AffineRelu, T>(source));
      case NormGrad: return use(Reader<NormGrad, T>(source));
      case Activated: fail("this kernel cannot apply an activation as it reads");
      case Quantized: fail("this kernel cannot read bytes");
    }
  });
}

/// A Source's x, or x * scale + shift, in the panel of kWidth vectors that begins at channel c.
template <class P, int kWidth>
struct AffinePanel {
  P x = {};
  Vec scales[kWidth], shifts[kWidth];

  HWY_INLINE AffinePanel(const Source& source, int64_t c) {
    if (source) x = start_of<P>(source.x);
    const Buffer* coefficients = source.coefficients;
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v) {
      const int64_t at = c + v * kLanes;
      scales[v] = coefficients != nullptr ? load(coefficients->data + at) : splat(1);
      shifts[v] =
          coefficients != nullptr ? load(coefficients->data + whole_blocks(source.channels) + at) : zero();
    }
  }

  /// Vector `v` of the panel's row that begins at `element`.
  HWY_INLINE Vec at(int64_t element, int v) const {
    return hn::MulAdd(load(x + (element + v * kLanes)), scales[v], shifts[v]);
  }
};

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
