// Products of floats: one to a lane.
#include "backends/cpu/simd/products/instructions.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/products/floats.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/products/tiles-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

struct MultiplyAdd : FullTiles {
  using Sum = Vec;
  static HWY_INLINE Vec factor(const float* a) { return splat(*a); }
  static HWY_INLINE Vec column(const float* b) { return load(b); }
  static HWY_INLINE void add(Vec& sum, Vec a, Vec b) { sum = accumulate(sum, a, b); }
};

void multiply_floats(const Product& product, Lookahead& lookahead) {
  multiply_with<MultiplyAdd>(product, lookahead);
}

double run_peak_arithmetic(int64_t rounds) {
  constexpr int kChains = 12;
  volatile float opaque = 0.5F;
  const Vec half = splat(opaque);
  Vec chains[kChains];
  for (Vec& chain : chains) chain = splat(opaque);
  for (int64_t round = 0; round < rounds; ++round) {
    RESNET_UNROLLED
    for (Vec& chain : chains) chain = hn::MulAdd(chain, half, half);
  }
  RESNET_UNROLLED
  for (const Vec& chain : chains) opaque = hn::GetLane(chain);
  return 2.0 * kChains * kLanes * static_cast<double>(rounds);
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(multiply_floats);
HWY_EXPORT(run_peak_arithmetic);

void multiply_floats(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply_floats)(product, lookahead);
}

double run_peak_arithmetic(int64_t rounds) { return HWY_DYNAMIC_DISPATCH(run_peak_arithmetic)(rounds); }

}  // namespace resnet::cpu
#endif
