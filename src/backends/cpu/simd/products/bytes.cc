// Products of unsigned bytes by signed ones, four to a lane, with exact sums.
#include "backends/cpu/simd/products/instructions.h"
#include "core/error.h"
#include "graph/quantization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products/bytes.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/products/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

// VNNI adds a lane's four products to its sum in one instruction.
struct Vnni : FullTiles, IntegerLanes {
  static HWY_INLINE void add(Integers& sum, Integers levels, Integers weights) {
    auto raw = sum.raw;
#if HWY_TARGET == HWY_AVX3
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(raw) : "v"(levels.raw), "v"(weights.raw));
#else
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(raw) : "x"(levels.raw), "x"(weights.raw));
#endif
    sum = Integers{raw};
  }
};

// vpmaddubsw adds pairs of products in 16 bits, and two such pairs make a quad. Widening whole quads takes
// three multiplications for two lanes, where widening each pair would take four.
struct Quads {
  using Sum = Integers;
  static constexpr int kStep = kQuadSpan / values_in_lane(Element::U8);
  static constexpr int kWidestTile = FullTiles::kWidestTile;
  static constexpr int tallest_tile(int /*blocks*/) { return 4; }
  struct Span {
    Integers first, second;
  };

  static HWY_INLINE Span factor(const float* a) { return {splat_lane(a), splat_lane(a + 1)}; }
  static HWY_INLINE Span column(const float* b) { return {load_integers(b), load_integers(b + kBlock)}; }
  static HWY_INLINE void add(Integers& sum, const Span& a, const Span& b) {
#if HWY_TARGET == HWY_AVX3
    const auto quads = _mm512_add_epi16(_mm512_maddubs_epi16(a.first.raw, b.first.raw),
                                        _mm512_maddubs_epi16(a.second.raw, b.second.raw));
    add_in_place(sum, Integers{_mm512_madd_epi16(quads, _mm512_set1_epi16(1))});
#else
    const auto quads = _mm256_add_epi16(_mm256_maddubs_epi16(a.first.raw, b.first.raw),
                                        _mm256_maddubs_epi16(a.second.raw, b.second.raw));
    add_in_place(sum, Integers{_mm256_madd_epi16(quads, _mm256_set1_epi16(1))});
#endif
  }
};

void multiply_bytes_with_vnni(const Product& product, Lookahead& lookahead) {
  multiply_with<Vnni>(product, lookahead);
}

void multiply_byte_quads(const Product& product, Lookahead& lookahead) {
  multiply_with<Quads>(product, lookahead);
}

#else

void multiply_bytes_with_vnni(const Product&, Lookahead&) { fail("this kernel needs AVX2"); }
void multiply_byte_quads(const Product&, Lookahead&) { fail("this kernel needs AVX2"); }

#endif

#if HWY_TARGET == HWY_NEON || (defined(HWY_NEON_WITHOUT_AES) && HWY_TARGET == HWY_NEON_WITHOUT_AES)

struct MixedDot : FullTiles, IntegerLanes {
  static HWY_INLINE void add(Integers& sum, Integers levels, Integers weights) {
    asm(RESNET_NEWER_ARM "usdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(levels.raw), "w"(weights.raw));
  }
};

// sdot takes only signed bytes, so each level is lowered by 128.
struct SignedDot : FullTiles, IntegerLanes {
  static constexpr int tallest_tile(int blocks) { return FullTiles::tallest_tile(blocks) - 1; }
  static HWY_INLINE Integers zero_factor() { return splat_integer(static_cast<int32_t>(0x80808080)); }
  static HWY_INLINE Integers factor(const float* a) { return hn::Xor(splat_lane(a), zero_factor()); }
  static HWY_INLINE void add(Integers& sum, Integers levels, Integers weights) {
    asm(RESNET_NEWER_ARM "sdot %0.4s, %1.16b, %2.16b" : "+w"(sum.raw) : "w"(levels.raw), "w"(weights.raw));
  }
};

void multiply_bytes_with_usdot(const Product& product, Lookahead& lookahead) {
  multiply_with<MixedDot>(product, lookahead);
}

void multiply_bytes_with_sdot(const Product& product, Lookahead& lookahead) {
  multiply_with<SignedDot>(product, lookahead);
}

#else

void multiply_bytes_with_usdot(const Product&, Lookahead&) { fail("this kernel needs an Arm processor"); }
void multiply_bytes_with_sdot(const Product&, Lookahead&) { fail("this kernel needs an Arm processor"); }

#endif

struct ByteTwin : TwinTiles {
  using Sum = Integers;
  static constexpr int kByteBits = 8;
  struct Four {
    Integers values[4];
  };

  template <int kPlace>
  static HWY_INLINE Integers signed_byte(Integers lanes) {
    return hn::ShiftRight<3 * kByteBits>(hn::ShiftLeft<(3 - kPlace) * kByteBits>(lanes));
  }
  static HWY_INLINE Four factor(const float* a) {
    const auto* levels = reinterpret_cast<const uint8_t*>(a);
    return {{splat_integer(levels[0]), splat_integer(levels[1]), splat_integer(levels[2]),
             splat_integer(levels[3])}};
  }
  static HWY_INLINE Four column(const float* b) {
    const Integers lanes = load_integers(b);
    return {{signed_byte<0>(lanes), signed_byte<1>(lanes), signed_byte<2>(lanes), signed_byte<3>(lanes)}};
  }
  static HWY_INLINE void add(Integers& sum, const Four& a, const Four& b) {
    RESNET_UNROLLED
    for (int i = 0; i < 4; ++i) sum = hn::Add(sum, hn::Mul(a.values[i], b.values[i]));
  }
};

void multiply_bytes_portably(const Product& product, Lookahead& lookahead) {
  multiply_with<ByteTwin>(product, lookahead);
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(multiply_bytes_with_vnni);
HWY_EXPORT(multiply_byte_quads);
HWY_EXPORT(multiply_bytes_with_usdot);
HWY_EXPORT(multiply_bytes_with_sdot);
HWY_EXPORT(multiply_bytes_portably);

void multiply_bytes_with_vnni(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes_with_vnni)(product, lookahead);
}

void multiply_byte_quads(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_byte_quads)(product, lookahead);
}

void multiply_bytes_with_usdot(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes_with_usdot)(product, lookahead);
}

void multiply_bytes_with_sdot(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes_with_sdot)(product, lookahead);
}

void multiply_bytes_portably(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_bytes_portably)(product, lookahead);
}

bool is_within_quad_limit(const float* block, int64_t depth) {
  constexpr int64_t kLaneBytes = values_in_lane(Element::U8);
  const auto* weights = reinterpret_cast<const int8_t*>(block);
  for (int64_t span = 0; span < depth * kLaneBytes; span += kQuadSpan) {
    for (int64_t filter = 0; filter < kBlock; ++filter) {
      int positive[2] = {}, negative[2] = {};
      for (int64_t k = 0; k < kQuadSpan; ++k) {
        const int8_t weight =
            weights[((span + k) / kLaneBytes * kBlock + filter) * kLaneBytes + k % kLaneBytes];
        positive[quad_of(k)] += std::max<int>(weight, 0);
        negative[quad_of(k)] -= std::min<int>(weight, 0);
      }
      if (std::max({positive[0], positive[1], negative[0], negative[1]}) > kQuadLimit) return false;
    }
  }
  return true;
}

}  // namespace resnet::cpu
#endif
