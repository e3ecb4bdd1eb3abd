// Products of signed 16-bit integers, two to a lane, with sums that are exact modulo 2^32.
#include "backends/cpu/simd/products/instructions.h"
#include "core/error.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products/words.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/products/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

struct VnniWords : FullTiles, IntegerLanes {
  static HWY_INLINE void add(Integers& sum, Integers a, Integers b) {
    auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm volatile("vpdpwssd %2, %1, %0" : "+v"(raw) : "v"(a.raw), "v"(b.raw));
#else
    asm volatile("%{vex%} vpdpwssd %2, %1, %0" : "+x"(raw) : "x"(a.raw), "x"(b.raw));
#endif
    sum = Integers{raw};
  }
};

struct WordPairs : FullTiles, IntegerLanes {
  static HWY_INLINE void add(Integers& sum, Integers a, Integers b) {
#if HWY_TARGET == HWY_AVX3
    add_in_place(sum, Integers{_mm512_madd_epi16(a.raw, b.raw)});
#else
    add_in_place(sum, Integers{_mm256_madd_epi16(a.raw, b.raw)});
#endif
  }
};

void multiply_words_with_vnni(const Product& product, Lookahead& lookahead) {
  multiply_with<VnniWords>(product, lookahead);
}

void multiply_word_pairs(const Product& product, Lookahead& lookahead) {
  multiply_with<WordPairs>(product, lookahead);
}

#else

void multiply_words_with_vnni(const Product&, Lookahead&) { fail("this kernel needs AVX2"); }
void multiply_word_pairs(const Product&, Lookahead&) { fail("this kernel needs AVX2"); }

#endif

struct WordTwin : TwinTiles {
  using Sum = Integers;
  struct Pair {
    Integers lower, upper;
  };

  static HWY_INLINE Pair widened(Integers lanes) {
    return {hn::ShiftRight<kHalfBits>(hn::ShiftLeft<kHalfBits>(lanes)), hn::ShiftRight<kHalfBits>(lanes)};
  }
  static HWY_INLINE Pair factor(const float* a) { return widened(splat_lane(a)); }
  static HWY_INLINE Pair column(const float* b) { return widened(load_integers(b)); }
  static HWY_INLINE void add(Integers& sum, const Pair& a, const Pair& b) {
    sum = hn::Add(hn::Add(sum, hn::Mul(a.lower, b.lower)), hn::Mul(a.upper, b.upper));
  }
};

void multiply_words_portably(const Product& product, Lookahead& lookahead) {
  multiply_with<WordTwin>(product, lookahead);
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(multiply_words_with_vnni);
HWY_EXPORT(multiply_word_pairs);
HWY_EXPORT(multiply_words_portably);

void multiply_words_with_vnni(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_words_with_vnni)(product, lookahead);
}

void multiply_word_pairs(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_word_pairs)(product, lookahead);
}

void multiply_words_portably(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_words_portably)(product, lookahead);
}

}  // namespace resnet::cpu
#endif
