// Products of bfloat16 values, two to a lane, with sums in float32.
#include "backends/cpu/simd/products/instructions.h"
#include "core/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products/bfloat16.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/products/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX3

struct DotBf16 : FullTiles {
  using Sum = Vec;
  static HWY_INLINE Integers factor(const float* a) { return splat_lane(a); }
  static HWY_INLINE Integers column(const float* b) { return load_integers(b); }
  static HWY_INLINE void add(Vec& sum, Integers a, Integers b) {
    auto raw = sum.raw;
    asm volatile("vdpbf16ps %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
    sum = Vec{raw};
  }
};

void multiply_bf16_pairs(const Product& product, Lookahead& lookahead) {
  multiply_with<DotBf16>(product, lookahead);
}

#else

void multiply_bf16_pairs(const Product&, Lookahead&) { fail("this kernel needs AVX-512"); }

#endif

// It adds the upper product first, as Intel's manual says that vdpbf16ps does.
struct Bf16Twin : TwinTiles {
  using Sum = Vec;
  struct Pair {
    Vec lower, upper;
  };

  static HWY_INLINE Pair widened(Integers lanes) {
    return {from_bits(hn::ShiftLeft<kHalfBits>(lanes)), from_bits(hn::And(lanes, splat_integer(kUpperHalf)))};
  }
  static HWY_INLINE Pair factor(const float* a) { return widened(splat_lane(a)); }
  static HWY_INLINE Pair column(const float* b) { return widened(load_integers(b)); }
  static HWY_INLINE void add(Vec& sum, const Pair& a, const Pair& b) {
    sum = accumulate(accumulate(sum, a.upper, b.upper), a.lower, b.lower);
  }
};

void multiply_bf16_portably(const Product& product, Lookahead& lookahead) {
  multiply_with<Bf16Twin>(product, lookahead);
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(multiply_bf16_pairs);
HWY_EXPORT(multiply_bf16_portably);

void multiply_bf16_pairs(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bf16_pairs)(product, lookahead);
}

void multiply_bf16_portably(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bf16_portably)(product, lookahead);
}

}  // namespace resnet::cpu
#endif
