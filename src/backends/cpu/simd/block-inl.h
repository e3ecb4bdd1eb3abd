// A block of 16 floats in as many vectors as the target needs. Compiled once for each Highway target.
#if defined(RESNET_BLOCK_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_BLOCK_INL_H
#undef RESNET_BLOCK_INL_H
#else
#define RESNET_BLOCK_INL_H
#endif

#include <hwy/highway.h>

#include <cstring>

#include "backends/cpu/simd/rows.h"
#include "core/error.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

using Tag = hn::CappedTag<float, kBlock>;
using Vec = hn::Vec<Tag>;
inline constexpr int kLanes = hn::MaxLanes(Tag());
inline constexpr int kVectors = kBlock / kLanes;

#define RESNET_UNROLLED _Pragma("GCC unroll 16")
// For a lambda in an inner loop that is too long for the compiler to inline by itself.
#define RESNET_INLINED HWY_ATTR __attribute__((always_inline))

HWY_INLINE Vec load(const float* from) { return hn::LoadU(Tag(), from); }
HWY_INLINE void store(Vec value, float* to) { hn::StoreU(value, Tag(), to); }
HWY_INLINE Vec splat(float value) { return hn::Set(Tag(), value); }
HWY_INLINE Vec zero() { return hn::Zero(Tag()); }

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

/// Keeps GCC from loading a value again for each of its uses.
HWY_INLINE Vec in_register(Vec value) {
#if !HWY_COMPILER_CLANG && (HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3)
  asm("" : "+v"(value.raw));
#endif
  return value;
}

/// Writes `count` floats, where `vector_at(i)` gives those from i on. It may be asked for up to a block more.
template <class VectorAt>
HWY_INLINE void write_exactly(float* to, int64_t count, const VectorAt& vector_at) {
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    RESNET_UNROLLED
    for (int v = 0; v < kBlock; v += kLanes) store(vector_at(i + v), to + i + v);
  }
  for (; i < count; i += kLanes) {
    float last[kLanes];
    store(vector_at(i), last);
    for (int lane = 0; lane < kLanes && i + lane < count; ++lane) to[i + lane] = last[lane];
  }
}

/// A Source's formula, with its pointers in registers.
template <Source::Kind kKind>
struct Reader {
  const float* x;
  const float* other;
  const float* coefficients;
  int64_t stride;

  explicit Reader(const Source& source)
      : x(source.x->data),
        other(kKind == Source::Kind::NormGrad ? source.other->data : nullptr),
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

/// Calls `use` with the Reader of `source`'s kind.
template <class Use>
HWY_INLINE void with_reader(const Source& source, const Use& use) {
  switch (source.kind) {
    case Source::Kind::Plain: return use(Reader<Source::Kind::Plain>(source));
    case Source::Kind::Affine: return use(Reader<Source::Kind::Affine>(source));
    case Source::Kind::AffineRelu: return use(Reader<Source::Kind::AffineRelu>(source));
    case Source::Kind::NormGrad: return use(Reader<Source::Kind::NormGrad>(source));
    case Source::Kind::Quantized: fail("this kernel cannot read bytes");
    case Source::Kind::Activated: fail("this kernel cannot apply an activation as it reads");
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
