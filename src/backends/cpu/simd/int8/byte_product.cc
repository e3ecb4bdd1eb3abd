// c[rows, blocks * kBlock] = a[rows, depth] b[depth, blocks * kBlock] on bytes, in register tiles.
//   for each panel of up to kWidestTile blocks, and each strip of rows
//     for each span of depth:  tile += a[strip, span] b[span, panel], and fetch a little of the next panel
//     store the tile in c as scaled floats
#include "backends/cpu/simd/int8/byte_product.h"

#include <algorithm>

#include "graph/quantization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/int8/byte_product.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// For any weights, on any processor.
void multiply_plainly(const ByteProduct& p) {
  for (int64_t block = 0; block < p.blocks; ++block) {
    const int8_t* b = p.b + block * p.depth * kBlock;
    for (int64_t row = 0; row < p.rows; ++row) {
      const uint8_t* a = p.a + row * p.a_row;
      int32_t sums[kBlock];
      std::copy_n(p.starts + block * kBlock, kBlock, sums);
      for (int64_t k = 0; k < p.depth; k += kLaneBytes) {
        const int8_t* lane = b + k * kBlock;
        for (int64_t f = 0; f < kBlock; ++f, lane += kLaneBytes)
          sums[f] += a[k] * lane[0] + a[k + 1] * lane[1] + a[k + 2] * lane[2] + a[k + 3] * lane[3];
      }
      for (int64_t f = 0, column = block * kBlock; f < kBlock; ++f, ++column)
        p.c[row * p.c_row + column] = static_cast<float>(sums[f]) * p.scales[column];
    }
  }
}

#if HWY_TARGET == HWY_AVX2 || HWY_TARGET == HWY_AVX3

// Highway has none of these three multiplications.
using Integers = hn::Rebind<int32_t, Tag>;
using Sums = hn::Vec<Integers>;

constexpr int kWidestTile = kLanes == 16 ? 4 : 1;

HWY_INLINE Sums load_weights(const int8_t* from) {
  return hn::LoadU(Integers(), reinterpret_cast<const int32_t*>(from));
}

HWY_INLINE Sums splat_levels(const uint8_t* from) {
  int32_t lane = 0;
  std::memcpy(&lane, from, sizeof lane);
  return hn::Set(Integers(), lane);
}

// VNNI adds a lane's four products to its sum in one instruction.
struct Vnni {
  static constexpr int kTallestTile = 6;

  static bool is_supported() {
    if constexpr (kLanes == 16) return __builtin_cpu_supports("avx512vnni");
    return __builtin_cpu_supports("avxvnni");
  }

  static HWY_INLINE void add_lanes(Sums& sum, Sums levels, Sums weights) {
#if HWY_TARGET == HWY_AVX3
    asm volatile("vpdpbusd %2, %1, %0" : "+v"(sum.raw) : "v"(levels.raw), "v"(weights.raw));
#else
    asm volatile("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sum.raw) : "x"(levels.raw), "x"(weights.raw));
#endif
  }

  template <int kRows, int kWidth, class WeightsAt>
  static HWY_INLINE void add_span(Sums (&sums)[kRows][kWidth], const uint8_t* a, int64_t a_row,
                                  const WeightsAt& weights_at) {
    RESNET_UNROLLED
    for (int k = 0; k < kQuadSpan; k += kLaneBytes) {
      Sums weights[kWidth];
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) weights[j] = weights_at(k, j);
      RESNET_UNROLLED
      for (int i = 0; i < kRows; ++i) {
        const Sums levels = splat_levels(a + i * a_row + k);
        RESNET_UNROLLED
        for (int j = 0; j < kWidth; ++j) add_lanes(sums[i][j], levels, weights[j]);
      }
    }
  }
};

// vpmaddubsw adds pairs of products in 16 bits, and two such pairs make a quad. Widening whole quads takes
// three multiplications for a span, where widening each pair would take four.
struct Quads {
  static constexpr int kTallestTile = kByteTileRows;

  static HWY_INLINE void add_quads(Sums& sum, Sums a0, Sums b0, Sums a1, Sums b1) {
#if HWY_TARGET == HWY_AVX3
    const auto quads =
        _mm512_add_epi16(_mm512_maddubs_epi16(a0.raw, b0.raw), _mm512_maddubs_epi16(a1.raw, b1.raw));
    const auto widened = _mm512_madd_epi16(quads, _mm512_set1_epi16(1));
#else
    const auto quads =
        _mm256_add_epi16(_mm256_maddubs_epi16(a0.raw, b0.raw), _mm256_maddubs_epi16(a1.raw, b1.raw));
    const auto widened = _mm256_madd_epi16(quads, _mm256_set1_epi16(1));
#endif
    // Keeps GCC from reordering the sums, which spills them.
    asm volatile("vpaddd %1, %0, %0" : "+v"(sum.raw) : "v"(widened));
  }

  template <int kRows, int kWidth, class WeightsAt>
  static HWY_INLINE void add_span(Sums (&sums)[kRows][kWidth], const uint8_t* a, int64_t a_row,
                                  const WeightsAt& weights_at) {
    Sums first[kWidth], second[kWidth];
    RESNET_UNROLLED
    for (int j = 0; j < kWidth; ++j) {
      first[j] = weights_at(0, j);
      second[j] = weights_at(kLaneBytes, j);
    }
    RESNET_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      const Sums first_levels = splat_levels(a + i * a_row);
      const Sums second_levels = splat_levels(a + i * a_row + kLaneBytes);
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j)
        add_quads(sums[i][j], first_levels, first[j], second_levels, second[j]);
    }
  }
};

// Covers the panel of kBlocks blocks at `block`, from `row` on: in strips of kRows, and then in a lower one.
template <class Method, int kBlocks, int kRows = Method::kTallestTile>
HWY_NOINLINE void multiply_panel(const ByteProduct& p, int64_t block, int64_t row) {
  constexpr int kWidth = kBlocks * kVectors;
  const int64_t a_row = p.a_row;
  const int64_t b_block = p.depth * kBlock;
  const int8_t* panel = p.b + block * b_block;
  const int64_t column = block * kBlock;
  const int8_t* upcoming = panel + kBlocks * b_block;
  const int64_t strips = ceil_div(p.rows, Method::kTallestTile);
  const int64_t fetch_step = std::min(kBlockBytes, ceil_div(kQuadSpan * kBlock * kBlocks, strips));

  for (; row + kRows <= p.rows; row += kRows) {
    Sums sums[kRows][kWidth];
    RESNET_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) sums[i][j] = hn::LoadU(Integers(), p.starts + column + j * kLanes);
    }
    const uint8_t* a = p.a + row * a_row;
    for (const int8_t* b = panel; b != panel + b_block; b += kQuadSpan * kBlock, a += kQuadSpan) {
      __builtin_prefetch(upcoming, 0, 2);
      upcoming += fetch_step;
      Method::add_span(sums, a, a_row, [&](int k, int j) RESNET_INLINED {
        return load_weights(b + j / kVectors * b_block + packed_place(k, j % kVectors * kLanes));
      });
    }
    float* c = p.c + row * p.c_row + column;
    const int64_t c_row = p.c_row;
    RESNET_UNROLLED
    for (int j = 0; j < kWidth; ++j) {
      const Vec scale = load(p.scales + column + j * kLanes);
      RESNET_UNROLLED
      for (int i = 0; i < kRows; ++i)
        store(hn::Mul(hn::ConvertTo(Tag(), sums[i][j]), scale), c + i * c_row + j * kLanes);
    }
  }
  if constexpr (kRows > 1) {
    if (row < p.rows) multiply_panel<Method, kBlocks, kRows - 1>(p, block, row);
  }
}

template <class Method, int kBlocks = kWidestTile>
void multiply_from(const ByteProduct& p, int64_t block) {
  for (; block + kBlocks <= p.blocks; block += kBlocks) multiply_panel<Method, kBlocks>(p, block, 0);
  if constexpr (kBlocks > 1) multiply_from<Method, kBlocks / 2>(p, block);
}

void multiply_bytes(const ByteProduct& product) {
  if (Vnni::is_supported()) return multiply_from<Vnni>(product, 0);
  if (product.within_quad_limit) return multiply_from<Quads>(product, 0);
  multiply_plainly(product);
}

#else

void multiply_bytes(const ByteProduct& product) { multiply_plainly(product); }

#endif

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(multiply_bytes);

void multiply_bytes(const ByteProduct& product) { HWY_DYNAMIC_DISPATCH(multiply_bytes)(product); }

}  // namespace resnet::cpu
#endif
