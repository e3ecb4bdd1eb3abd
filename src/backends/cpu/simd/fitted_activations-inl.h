// Activations with no more digits than their tensor holds. Compiled once for each Highway target.
#if defined(RESNET_FITTED_ACTIVATIONS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_FITTED_ACTIVATIONS_INL_H
#undef RESNET_FITTED_ACTIVATIONS_INL_H
#else
#define RESNET_FITTED_ACTIVATIONS_INL_H
#endif

#include "backends/cpu/simd/math-inl.h"
#include "backends/cpu/simd/tail_fit.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

/// The activation, or with kSlope its slope, for a tensor that is held at pointers of type P.
template <Activation kActivation, class P, bool kSlope = false>
struct Activator {
  HWY_INLINE Vec operator()(Vec x) const {
    return kSlope ? slope_at<kActivation>(x) : activated<kActivation>(x);
  }
};

#if HWY_TARGET == HWY_AVX3
/// One instruction looks up a table of two registers, which is three times as fast as the exponential.
template <Activation kActivation, bool kSlope>
  requires(kActivation == Activation::Gelu || kActivation == Activation::GeluTanh ||
           kActivation == Activation::Silu)
struct Activator<kActivation, Bf16*, kSlope> {
  static_assert(TailFit::kPieces == 2 * kLanes);
  Vec pieces_in_unit, limit;
  Vec tables[3][2];

  HWY_INLINE Activator() {
    const TailFit& fit = tail_fit(kActivation, kSlope);
    pieces_in_unit = splat(fit.pieces_in_unit);
    limit = splat((TailFit::kPieces - 1) / fit.pieces_in_unit);
    RESNET_UNROLLED
    for (int power = 0; power < 3; ++power) {
      tables[power][0] = load(fit.coefficients[power]);
      tables[power][1] = load(fit.coefficients[power] + kLanes);
    }
  }

  HWY_INLINE Vec operator()(Vec x) const {
    // Adding this rounds to a whole number, and leaves that in the low bits.
    constexpr float kRounder = 0x1p23F;
    const Vec size = hn::Min(limit, hn::Abs(x));  // in this order it keeps NaN
    const Integers piece = bits_of(hn::MulAdd(size, pieces_in_unit, splat(kRounder)));
    const auto coefficient = [&](int power) RESNET_INLINED {
      return Vec{_mm512_permutex2var_ps(tables[power][0].raw, piece.raw, tables[power][1].raw)};
    };
    const Vec tail = hn::MulAdd(hn::MulAdd(coefficient(2), size, coefficient(1)), size, coefficient(0));
    if constexpr (kSlope) return hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail));
    return hn::NegMulAdd(size, tail, rectify(x));
  }
};
#endif

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
