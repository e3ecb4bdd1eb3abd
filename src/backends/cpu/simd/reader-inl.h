// Reading a Source, and what reading and writing rows have in common. Compiled once for each Highway target.
#if defined(RESNET_READER_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_READER_INL_H
#undef RESNET_READER_INL_H
#else
#define RESNET_READER_INL_H
#endif

#include "backends/cpu/simd/elements-inl.h"
#include "backends/cpu/simd/rows.h"
#include "core/error.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

/// The processor's own prefetcher falls behind a loop that also computes, so each block that is read or
/// written asks for its like in a later row. This is how many elements later that row begins.
HWY_INLINE int64_t fetch_distance(Rows rows, Range channels, int64_t row_size) {
  constexpr int32_t kElementsAhead = 1024;
  const auto width = static_cast<int32_t>(channels.size());
  return (kElementsAhead / std::max(width, 1) + 1) * rows.step * row_size;
}

/// A Source's formula, with its pointers in registers.
template <Source::Kind kKind, class T>
struct Reader {
  const T* x;
  const T* other;
  const float* coefficients;
  int64_t stride;

  explicit Reader(const Source& source)
      : x(source.x->data_as<T>()),
        other(kKind == Source::Kind::NormGrad ? source.other->data_as<T>() : nullptr),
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

/// For a Quantized source.
using LevelReader = Reader<Source::Kind::Affine, uint8_t>;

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

/// What an activation is applied to: x, or x * scale + shift.
template <class P>
struct PreActivation {
  P x = {};
  const float* scale = nullptr;
  const float* shift = nullptr;

  explicit PreActivation(const Source& source) {
    if (source) x = start_of<P>(source.x);
    if (source.coefficients == nullptr) return;
    scale = source.coefficients->data;
    shift = scale + whole_blocks(source.channels);
  }

  HWY_INLINE Vec at(int64_t row, int64_t c) const {
    const Vec value = load(x + (row + c));
    return scale == nullptr ? value : hn::MulAdd(value, load(scale + c), load(shift + c));
  }
};

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
