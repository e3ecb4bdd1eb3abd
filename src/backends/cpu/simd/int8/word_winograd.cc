#include "backends/cpu/simd/int8/word_winograd.h"

#include <algorithm>
#include <array>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/int8/word_winograd.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

#if HWY_TARGET == HWY_AVX2

using WordTag = hn::Repartition<int16_t, Tag>;
using SumTag = hn::Rebind<int32_t, Tag>;
using Words = hn::Vec<WordTag>;
using WordSums = hn::Vec<SumTag>;

constexpr int kTallestStrip = 6;

bool word_winograd_is_faster() { return !__builtin_cpu_supports("avxvnni"); }

HWY_INLINE std::array<Words, kWordPatch> transform_line(Words a, Words b, Words c, Words d) {
  return {hn::Sub(a, c), hn::Add(b, c), hn::Sub(c, b), hn::Sub(d, b)};
}

HWY_INLINE std::array<WordSums, kWordTile> restore_line(WordSums a, WordSums b, WordSums c, WordSums d) {
  return {hn::Add(hn::Add(a, b), c), hn::Add(hn::Sub(b, c), d)};
}

void transform_levels(const uint8_t* const* pixels, int64_t channels, int16_t* to, int64_t point_stride) {
  for (int64_t c = 0; c < channels; c += kBlock) {
    const auto at = [&](int64_t y, int64_t x) RESNET_INLINED {
      return hn::PromoteTo(WordTag(),
                           hn::LoadU(hn::Rebind<uint8_t, WordTag>(), pixels[y * kWordPatch + x] + c));
    };
    std::array<Words, kWordPatch> rows[kWordPatch];
    RESNET_UNROLLED
    for (int y = 0; y < kWordPatch; ++y) rows[y] = transform_line(at(y, 0), at(y, 1), at(y, 2), at(y, 3));
    RESNET_UNROLLED
    for (int x = 0; x < kWordPatch; ++x) {
      const auto column = transform_line(rows[0][x], rows[1][x], rows[2][x], rows[3][x]);
      RESNET_UNROLLED
      for (int y = 0; y < kWordPatch; ++y)
        hn::StoreU(column[y], WordTag(), to + (y * kWordPatch + x) * point_stride + c);
    }
  }
}

// Covers one point's tiles from `tile` on: in strips of kRows, and then in a lower one.
template <int kRows = kTallestStrip>
HWY_NOINLINE void multiply_point(const WordProduct& p, int64_t point, int64_t tile) {
  constexpr int64_t kRoundChannels = 4;
  const int64_t tile_stride = p.tile_stride;
  const int16_t* weights = p.weights + word_place(point, p.channels, 0, 0);
  const int16_t* end = weights + p.channels * kBlock;
  const int16_t* upcoming = end;
  const int64_t fetch_step = ceil_div(kRoundChannels * kBlock, std::max<int64_t>(p.tiles / kTallestStrip, 2));
  for (; tile + kRows <= p.tiles; tile += kRows) {
    WordSums sums[kRows][kVectors] = {};
    const int16_t* inputs = p.inputs + point * p.point_stride + tile * tile_stride;
    for (const int16_t* w = weights; w != end; upcoming += fetch_step) {
      __builtin_prefetch(upcoming, 0, 2);
      RESNET_UNROLLED
      for (int c = 0; c < kRoundChannels; c += 2, inputs += 2, w += 2 * kBlock) {
        const Words filters[kVectors] = {hn::LoadU(WordTag(), w), hn::LoadU(WordTag(), w + kBlock)};
        RESNET_UNROLLED
        for (int i = 0; i < kRows; ++i) {
          int32_t pair = 0;
          std::memcpy(&pair, inputs + i * tile_stride, sizeof pair);
          RESNET_UNROLLED
          for (int j = 0; j < kVectors; ++j) {
            const auto products = _mm256_madd_epi16(hn::Set(SumTag(), pair).raw, filters[j].raw);
            // Keeps GCC from reordering the sums, which spills them.
            asm volatile("vpaddd %1, %0, %0" : "+x"(sums[i][j].raw) : "x"(products));
          }
        }
      }
    }
    int32_t* to = p.sums + (point * p.tiles + tile) * kBlock;
    RESNET_UNROLLED
    for (int i = 0; i < kRows * kVectors; ++i)
      hn::StoreU(sums[i / kVectors][i % kVectors], SumTag(), to + i * kLanes);
  }
  if constexpr (kRows > 1) {
    if (tile < p.tiles) multiply_point<kRows - 1>(p, point, tile);
  }
}

void restore_pixels(const WordProduct p) {
  constexpr int kGainBits = 2;
  static_assert(1 << kGainBits == kWordKernelGain);
  for (int64_t f = 0; f < kBlock; f += kLanes) {
    const WordSums start = hn::LoadU(SumTag(), p.starts + f);
    const Vec scale = load(p.scales + f);
    for (int64_t tile = 0; tile < p.tiles; ++tile) {
      const auto at = [&](int64_t y, int64_t x) RESNET_INLINED {
        return hn::LoadU(SumTag(), p.sums + ((y * kWordPatch + x) * p.tiles + tile) * kBlock + f);
      };
      std::array<WordSums, kWordTile> rows[kWordPatch];
      RESNET_UNROLLED
      for (int y = 0; y < kWordPatch; ++y) rows[y] = restore_line(at(y, 0), at(y, 1), at(y, 2), at(y, 3));
      RESNET_UNROLLED
      for (int x = 0; x < kWordTile; ++x) {
        const auto column = restore_line(rows[0][x], rows[1][x], rows[2][x], rows[3][x]);
        RESNET_UNROLLED
        for (int y = 0; y < kWordTile; ++y) {
          const WordSums sum = hn::Add(hn::ShiftRight<kGainBits>(column[y]), start);
          const int64_t pixel = (y * p.tiles + tile) * kWordTile + x;
          store(hn::Mul(hn::ConvertTo(Tag(), sum), scale), p.pixels + pixel * p.pixel_stride + f);
        }
      }
    }
  }
}

void multiply_words(const WordProduct& product) {
  for (int64_t point = 0; point < kWordPoints; ++point) multiply_point(product, point, 0);
  restore_pixels(product);
}

#else

bool word_winograd_is_faster() { return false; }
void transform_levels(const uint8_t* const*, int64_t, int16_t*, int64_t) { fail("this kernel needs AVX2"); }
void multiply_words(const WordProduct&) { fail("this kernel needs AVX2"); }

#endif

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(word_winograd_is_faster);
HWY_EXPORT(transform_levels);
HWY_EXPORT(multiply_words);

bool word_winograd_is_faster() { return HWY_DYNAMIC_DISPATCH(word_winograd_is_faster)(); }

void transform_levels(const uint8_t* const* pixels, int64_t channels, int16_t* to, int64_t point_stride) {
  HWY_DYNAMIC_DISPATCH(transform_levels)(pixels, channels, to, point_stride);
}

void multiply_words(const WordProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_words)(product); }

}  // namespace resnet::cpu
#endif
