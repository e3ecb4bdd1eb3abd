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
#define HWY_SCALAR 32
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

template <class T, int kLanes = kWidth>
struct Tag {
  static constexpr int kCount = kLanes;
  using Lane = T;
  using Vector __attribute__((vector_size(sizeof(T) * kLanes))) = T;
};
template <class T, int kMost>
using CappedTag = Tag<T, kMost>;
template <class T, class Other>
using Rebind = Tag<T, Other::kCount>;
template <class Other>
using RebindToSigned = Tag<int32_t>;
template <class Other>
using RebindToUnsigned = Tag<uint32_t>;
template <class D>
using Vec = typename D::Vector;

using Sixteen = Tag<float>;
using Floats = Vec<Sixteen>;
using Flags = Vec<Tag<int32_t>>;
template <class D>
using Mask = Flags;

template <class T, int kLanes>
constexpr int MaxLanes(Tag<T, kLanes> /*tag*/) {
  return kLanes;
}
template <class D>
Vec<D> Set(D /*tag*/, typename D::Lane value) {
  return value - Vec<D>{};
}
template <class D>
Vec<D> LoadU(D /*tag*/, const typename D::Lane* from) {
  Vec<D> v;
  std::memcpy(&v, static_cast<const void*>(from), sizeof v);
  return v;
}
template <class D>
void StoreU(Vec<D> v, D /*tag*/, typename D::Lane* to) {
  std::memcpy(static_cast<void*>(to), &v, sizeof v);
}
template <class D, class V>
Vec<D> BitCast(D /*tag*/, V v) {
  return reinterpret_cast<Vec<D>>(v);
}
template <class D, class V>
Vec<D> ConvertTo(D /*tag*/, V v) {
  return __builtin_convertvector(v, Vec<D>);
}
template <class D, class V>
Vec<D> PromoteTo(D tag, V v) {
  return ConvertTo(tag, v);
}
template <class D, class V>
Vec<D> TruncateTo(D tag, V v) {
  return ConvertTo(tag, v);
}

// Integers wrap around, as Highway's do.
using Wrapping = Vec<Tag<uint32_t>>;
inline Flags Add(Flags a, Flags b) { return Flags(Wrapping(a) + Wrapping(b)); }
inline Flags Sub(Flags a, Flags b) { return Flags(Wrapping(a) - Wrapping(b)); }
inline Flags Mul(Flags a, Flags b) { return Flags(Wrapping(a) * Wrapping(b)); }
inline Flags And(Flags a, Flags b) { return a & b; }
template <int kBits>
Flags ShiftLeft(Flags v) {
  return Flags(Wrapping(v) << kBits);
}
template <int kBits>
Flags ShiftRight(Flags v) {
  return v >> kBits;
}

using Words = Vec<Tag<int16_t, 2 * kWidth>>;
inline Words Add(Words a, Words b) { return a + b; }
inline Words Sub(Words a, Words b) { return a - b; }
inline Words Mul(Words a, Words b) { return a * b; }

inline Floats Zero(Sixteen /*tag*/) { return Floats{}; }
inline float GetLane(Floats v) { return v[0]; }

inline Floats Add(Floats a, Floats b) { return a + b; }
inline Floats Sub(Floats a, Floats b) { return a - b; }
inline Floats Mul(Floats a, Floats b) { return a * b; }
inline Floats Div(Floats a, Floats b) { return a / b; }
inline Floats MulAdd(Floats a, Floats b, Floats c) { return a * b + c; }
inline Floats NegMulAdd(Floats a, Floats b, Floats c) { return c - a * b; }
inline Floats Max(Floats a, Floats b) { return a > b ? a : b; }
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
