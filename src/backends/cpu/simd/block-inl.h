// A block of 16 floats in as many vectors as the target needs. Compiled once for each Highway target.
#if defined(RESNET_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_BLOCK_INL_H
#undef RESNET_BLOCK_INL_H
#else
#define RESNET_BLOCK_INL_H
#endif

#include <hwy/highway.h>

#include <algorithm>
#include <cstring>

#include "backends/cpu/buffer.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kBlock>;
using Vec = hn::Vec<Tag>;
inline constexpr int kLanes = hn::MaxLanes(Tag());
inline constexpr int kVectors = kBlock / kLanes;

// With one lane to a vector, unrolling would multiply the time to compile, and keep nothing in registers.
#undef RESNET_UNROLLED
#if HWY_TARGET == HWY_SCALAR
#define RESNET_UNROLLED
#else
#define RESNET_UNROLLED _Pragma("GCC unroll 16")
#endif
// For a lambda in an inner loop that is too long for the compiler to inline by itself.
#define RESNET_INLINED HWY_ATTR __attribute__((always_inline))

HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vec zero() { return hn::Zero(Tag()); }

// The same lanes as 32-bit integers. Memory that holds them is typed as floats, like all scratch memory.
using IntegerTag = hn::RebindToSigned<Tag>;
using Integers = hn::Vec<IntegerTag>;

inline constexpr int kHalfBits = 16;
inline constexpr int32_t kUpperHalf = -(1 << kHalfBits);

HWY_INLINE Integers bits_of(Vec x) { return hn::BitCast(IntegerTag(), x); }
HWY_INLINE Vec from_bits(Integers x) { return hn::BitCast(Tag(), x); }
HWY_INLINE Integers whole_numbers(Vec x) { return hn::ConvertTo(IntegerTag(), x); }
HWY_INLINE Integers splat_integer(int32_t value) { return hn::Set(IntegerTag(), value); }
HWY_INLINE Integers load_integers(const float* from) {
  return hn::LoadU(IntegerTag(), reinterpret_cast<const int32_t*>(from));
}
HWY_INLINE void store(Integers value, float* to) {
  hn::StoreU(value, IntegerTag(), reinterpret_cast<int32_t*>(to));
}

// These keep NaN, so that a diverged run cannot look healthy. x86 gives the second operand when either is
// NaN.
#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3
HWY_INLINE Vec at_least(Vec x, float low) { return hn::Max(splat(low), x); }
HWY_INLINE Vec at_most(Vec x, float high) { return hn::Min(splat(high), x); }
#else
HWY_INLINE Vec at_least(Vec x, float low) { return hn::IfThenElse(hn::Lt(x, splat(low)), splat(low), x); }
HWY_INLINE Vec at_most(Vec x, float high) { return hn::IfThenElse(hn::Gt(x, splat(high)), splat(high), x); }
#endif
HWY_INLINE Vec rectify(Vec x) { return at_least(x, 0); }

// Names the one form of the instruction that leaves the sum in its register. With every register in use,
// GCC otherwise moves sums around and spills some.
HWY_INLINE Vec accumulate(Vec sum, Vec a, Vec b) {
#if !HWY_COMPILER_CLANG && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
  auto raw = sum.raw;
  asm volatile("vfmadd231ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
  return Vec{raw};
#else
  return hn::MulAdd(a, b, sum);
#endif
}

/// Keeps GCC from reordering a tile's sums, which spills them.
HWY_INLINE void add_in_place(Integers& sum, Integers term) {
#if !HWY_COMPILER_CLANG && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
  auto raw = sum.raw;
  asm volatile("vpaddd %1, %0, %0" : "+v"(raw) : "v"(term.raw));
  sum = Integers{raw};
#else
  sum = hn::Add(sum, term);
#endif
}

/// `pointer + step`. In an unrolled loop, GCC would otherwise work out every address ahead, and spill them.
template <class T>
HWY_INLINE T* stepped(T* pointer, int64_t step) {
  pointer += step;
  asm volatile("" : "+r"(pointer));
  return pointer;
}

/// Keeps GCC from loading a value again for each of its uses.
HWY_INLINE Vec in_register(Vec value) {
#if !HWY_COMPILER_CLANG && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
  asm("" : "+v"(value.raw));
#endif
  return value;
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
