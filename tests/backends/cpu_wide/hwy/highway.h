// The part of Highway's interface that the CPU back end uses, over 16 lanes of the compiler's own vectors.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>

#define HWY_AVX3 1
#define HWY_AVX2 2
#define HWY_SSE4 4
#define HWY_NEON 8
#define HWY_TARGET 16
#define HWY_ARCH_ARM_A64 0
#define HWY_ONCE 1
#define HWY_NAMESPACE wide
#define HWY_INLINE inline
#define HWY_NOINLINE
#define HWY_ATTR
#define HWY_RESTRICT
#define HWY_ALIGN alignas(64)
#define HWY_BEFORE_NAMESPACE() static_assert(true)
#define HWY_AFTER_NAMESPACE() static_assert(true)
#define HWY_EXPORT(function) static_assert(true)
#define HWY_DYNAMIC_DISPATCH(function) wide::function

namespace hwy::wide {

inline constexpr int kWidth = 16;
using Floats = float __attribute__((vector_size(4 * kWidth)));
using Flags = int32_t __attribute__((vector_size(4 * kWidth)));

struct Sixteen {};
template <class T, int kMost>
using CappedTag = Sixteen;
struct SixteenIntegers {};
template <class Tag>
using RebindToSigned = SixteenIntegers;
template <class Tag>
using Vec = Floats;
template <class Tag>
using Mask = Flags;

constexpr int MaxLanes(Sixteen /*tag*/) { return kWidth; }
inline Floats Zero(Sixteen /*tag*/) { return Floats{}; }
inline Floats Set(Sixteen /*tag*/, float value) { return value - Floats{}; }
inline Floats LoadU(Sixteen /*tag*/, const float* from) {
  Floats v;
  std::memcpy(&v, from, sizeof v);
  return v;
}
inline void StoreU(Floats v, Sixteen /*tag*/, float* to) { std::memcpy(to, &v, sizeof v); }
inline float GetLane(Floats v) { return v[0]; }

inline Floats Add(Floats a, Floats b) { return a + b; }
inline Floats Sub(Floats a, Floats b) { return a - b; }
inline Floats Mul(Floats a, Floats b) { return a * b; }
inline Floats Div(Floats a, Floats b) { return a / b; }
inline Floats MulAdd(Floats a, Floats b, Floats c) { return a * b + c; }
inline Floats NegMulAdd(Floats a, Floats b, Floats c) { return c - a * b; }
inline Floats Max(Floats a, Floats b) { return a > b ? a : b; }
inline Flags BitCast(SixteenIntegers /*tag*/, Floats v) { return reinterpret_cast<Flags>(v); }
inline Floats BitCast(Sixteen /*tag*/, Flags v) { return reinterpret_cast<Floats>(v); }
template <int kBits>
Flags ShiftLeft(Flags v) {
  return v << kBits;
}
inline Floats Neg(Floats v) { return -v; }
inline Floats Abs(Floats v) {
  for (int i = 0; i < kWidth; ++i) v[i] = std::abs(v[i]);
  return v;
}
inline Floats Sqrt(Floats v) {
  for (int i = 0; i < kWidth; ++i) v[i] = std::sqrt(v[i]);
  return v;
}
inline Floats SumOfLanes(Sixteen tag, Floats v) {
  float sum = 0;
  for (int i = 0; i < kWidth; ++i) sum += v[i];
  return Set(tag, sum);
}

inline Flags Eq(Floats a, Floats b) { return a == b; }
inline Flags Lt(Floats a, Floats b) { return a < b; }
inline Flags Le(Floats a, Floats b) { return a <= b; }
inline Flags Gt(Floats a, Floats b) { return a > b; }
inline Flags FirstN(Sixteen /*tag*/, int64_t count) {
  Flags flags{};
  for (int i = 0; i < kWidth; ++i) flags[i] = i < count ? -1 : 0;
  return flags;
}
inline Flags Or(Flags a, Flags b) { return a | b; }
inline Flags IsNaN(Floats v) { return ~Eq(v, v); }
inline Flags IsFinite(Floats v) { return Abs(v) < INFINITY; }
inline Floats IfThenElse(Flags mask, Floats yes, Floats no) { return mask ? yes : no; }
inline Floats IfThenElseZero(Flags mask, Floats yes) { return IfThenElse(mask, yes, Floats{}); }
inline Floats IfThenZeroElse(Flags mask, Floats no) { return IfThenElse(mask, Floats{}, no); }

}  // namespace hwy::wide
