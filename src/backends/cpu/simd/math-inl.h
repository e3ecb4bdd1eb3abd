// Elementary functions and activations on vectors. All keep NaN. Compiled once for each Highway target.
#if defined(RESNET_MATH_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_MATH_INL_H
#undef RESNET_MATH_INL_H
#else
#define RESNET_MATH_INL_H
#endif

#include <numbers>
#include <type_traits>

#include "backends/cpu/simd/activation.h"
#include "backends/cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

HWY_INLINE Vec clamped(Vec x, float low, float high) { return at_most(at_least(x, low), high); }

/// Coefficients come lowest first.
template <class... Higher>
HWY_INLINE Vec polynomial(Vec x, float lowest, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(lowest);
  } else {
    return hn::MulAdd(polynomial(x, higher...), x, splat(lowest));
  }
}

// From here down the exponential is exactly 0, and from here up it overflows to infinity.
inline constexpr float kExpFloor = -87.5F;
inline constexpr float kExpCeiling = 89;

/// For x up to `kExpCeiling`. With x = n ln 2 + r, it is 2^(n - 1) times 2 exp(r), within 2e-7 of its size.
HWY_INLINE Vec bounded_exp(Vec x) {
  // Adding 1.5 * 2^23 rounds to a whole number, whose low bits are then the biased exponent of 2^(n - 1).
  constexpr float kRounder = 0x1.8p23F + 126;
  constexpr float kLn2High = 0.693359375F;  // short enough that n times it is exact
  constexpr auto kLn2Low = static_cast<float>(std::numbers::ln2 - kLn2High);
  constexpr int kMantissaBits = 23;
  x = at_least(x, kExpFloor);
  const Vec rounded = hn::MulAdd(x, splat(std::numbers::log2e_v<float>), splat(kRounder));
  const Vec n = hn::Sub(rounded, splat(kRounder));
  const Vec r = hn::NegMulAdd(n, splat(kLn2Low), hn::NegMulAdd(n, splat(kLn2High), x));
  const Vec power = from_bits(hn::ShiftLeft<kMantissaBits>(bits_of(rounded)));
  // A minimax fit for |r| up to ln(2) / 2.
  return hn::Mul(power,
                 polynomial(r, 2.0F, 1.999999414F, 0.999982982F, 0.33335273F, 0.083795975F, 0.01658063528F));
}

HWY_INLINE Vec exponential(Vec x) { return bounded_exp(at_most(x, kExpCeiling)); }
HWY_INLINE Vec one_plus_exp_of_minus(Vec x) { return hn::Add(splat(1), exponential(hn::Neg(x))); }
HWY_INLINE Vec logistic(Vec x) { return hn::Div(splat(1), one_plus_exp_of_minus(x)); }
HWY_INLINE Vec with_sign_of(Vec x, Vec size) {
  return hn::IfThenElse(hn::Lt(x, zero()), hn::Neg(size), size);
}

HWY_INLINE Vec hyperbolic_tangent(Vec x) {
  // Below this the usual formula cancels, and a minimax fit takes over.
  constexpr float kSmall = 0.625F;
  const Vec size = hn::Abs(x);
  const Vec square = hn::Mul(x, x);
  const Vec fit =
      polynomial(square, -0.333332819F, 0.13331442F, -0.0537397017F, 0.0206390415F, -0.00570493353F);
  const Vec usual = hn::Sub(splat(1), hn::Div(splat(2), hn::Add(exponential(hn::Add(size, size)), splat(1))));
  return hn::IfThenElse(hn::Lt(size, splat(kSmall)), hn::MulAdd(hn::Mul(x, square), fit, x),
                        with_sign_of(x, usual));
}

/// The standard normal distribution at x, from Abramowitz and Stegun's formula 26.2.17.
struct Gaussian {
  Vec density, cumulative;
};

HWY_INLINE Gaussian gaussian(Vec x) {
  constexpr float kLogOfPeak = -0.918938533F;  // of 1 / sqrt(2 pi)
  const Vec density = bounded_exp(hn::MulAdd(hn::Mul(x, x), splat(-0.5F), splat(kLogOfPeak)));
  const Vec t = hn::Div(splat(1), hn::MulAdd(hn::Abs(x), splat(0.2316419F), splat(1)));
  const Vec series = polynomial(t, 0.319381530F, -0.356563782F, 1.781477937F, -1.821255978F, 1.330274429F);
  const Vec tail = hn::Mul(hn::Mul(density, t), series);
  return {density, hn::IfThenElse(hn::Lt(x, zero()), tail, hn::Sub(splat(1), tail))};
}

HWY_INLINE Vec error_function(Vec x) {
  // Below this the distribution's absolute error would show, and Taylor's series takes over.
  constexpr float kSmall = 0.4F;
  const Vec series =
      polynomial(hn::Mul(x, x), 1.0F, -1.0F / 3, 1.0F / 10, -1.0F / 42, 1.0F / 216, -1.0F / 1320);
  const Vec small = hn::Mul(hn::Mul(x, splat(2 * std::numbers::inv_sqrtpi_v<float>)), series);
  const Vec cumulative = gaussian(hn::Mul(x, splat(std::numbers::sqrt2_v<float>))).cumulative;
  return hn::IfThenElse(hn::Lt(hn::Abs(x), splat(kSmall)), small,
                        hn::MulAdd(cumulative, splat(2), splat(-1)));
}

HWY_INLINE Vec gelu_tanh_cubic(Vec x) {
  return hn::Mul(x, polynomial(hn::Mul(x, x), kGeluTanhLinear, kGeluTanhCubic));
}

HWY_INLINE Vec gelu_tanh_slope(Vec x) {
  // Beyond this the slope is 0 or 1 in float32, and the cubic's own would go on to overflow.
  constexpr float kFlat = 9;
  x = clamped(x, -kFlat, kFlat);
  const Vec gate = logistic(gelu_tanh_cubic(x));
  const Vec cubics_slope = polynomial(hn::Mul(x, x), kGeluTanhLinear, 3 * kGeluTanhCubic);
  return hn::Mul(gate, hn::MulAdd(hn::Mul(x, cubics_slope), hn::Sub(splat(1), gate), splat(1)));
}

template <Activation kActivation>
HWY_INLINE Vec activated(Vec x) {
  if constexpr (kActivation == Activation::Relu) return rectify(x);
  if constexpr (kActivation == Activation::Relu6) return clamped(x, 0, 6);
  if constexpr (kActivation == Activation::Gelu) return hn::Mul(x, gaussian(x).cumulative);
  if constexpr (kActivation == Activation::GeluTanh)
    return hn::Div(x, one_plus_exp_of_minus(gelu_tanh_cubic(x)));
  if constexpr (kActivation == Activation::Silu) return hn::Div(x, one_plus_exp_of_minus(x));
  if constexpr (kActivation == Activation::HardSwish)
    return hn::Mul(hn::Mul(x, splat(1.0F / 6)), clamped(hn::Add(x, splat(3)), 0, 6));
  return x;
}

/// The activation's derivative at x.
template <Activation kActivation>
HWY_INLINE Vec slope_at(Vec x) {
  const Vec one = splat(1);
  if constexpr (kActivation == Activation::Relu) return hn::IfThenElseZero(hn::Gt(x, zero()), one);
  if constexpr (kActivation == Activation::Relu6)
    return hn::IfThenElseZero(hn::Gt(x, zero()), hn::IfThenElseZero(hn::Lt(x, splat(6)), one));
  if constexpr (kActivation == Activation::Gelu) {
    const Gaussian at = gaussian(x);
    return hn::MulAdd(x, at.density, at.cumulative);
  }
  if constexpr (kActivation == Activation::GeluTanh) return gelu_tanh_slope(x);
  if constexpr (kActivation == Activation::Silu) {
    const Vec gate = logistic(x);
    return hn::Mul(gate, hn::MulAdd(x, hn::Sub(one, gate), one));
  }
  if constexpr (kActivation == Activation::HardSwish) {
    const Vec ramp = hn::IfThenElseZero(hn::Gt(x, splat(-3)), hn::MulAdd(x, splat(1.0F / 3), splat(0.5F)));
    return hn::IfThenElse(hn::Lt(x, splat(3)), ramp, one);
  }
  return one;
}

/// Calls `use` with a value whose type names the activation.
template <class Use>
HWY_INLINE void with_activation(Activation activation, const Use& use) {
  using enum Activation;
  switch (activation) {
    case None: return use(std::integral_constant<Activation, None>());
    case Relu: return use(std::integral_constant<Activation, Relu>());
    case Relu6: return use(std::integral_constant<Activation, Relu6>());
    case Gelu: return use(std::integral_constant<Activation, Gelu>());
    case GeluTanh: return use(std::integral_constant<Activation, GeluTanh>());
    case Silu: return use(std::integral_constant<Activation, Silu>());
    case HardSwish: return use(std::integral_constant<Activation, HardSwish>());
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
