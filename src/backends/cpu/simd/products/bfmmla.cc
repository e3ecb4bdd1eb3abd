// Products of bfloat16 values with Arm's bfmmla, which adds two rows by two columns, two lanes deep, to four
// sums. Zipping two lanes of depth together makes its operands from the usual layout.
//   for each block, and each strip of up to six rows
//     for every two lanes of depth:  sums[pairs of rows, pairs of columns] += a b
#include <algorithm>
#include <array>

#include "backends/cpu/simd/products/instructions.h"
#include "core/error.h"

#ifdef __aarch64__
#include <arm_neon.h>
#endif

namespace resnet::cpu {

#ifdef __aarch64__

namespace {

constexpr int kVectorLanes = 4;
constexpr int kVectorsInBlock = kBlock / kVectorLanes;

template <int kRowPairs>
class Tile {
 public:
  /// With an odd number of `rows`, the last is read twice and written once.
  static void multiply(const Product& p, Range rows, int64_t block) {
    const float* a[2 * kRowPairs];
    for (int i = 0; i < 2 * kRowPairs; ++i) a[i] = p.a + std::min(rows.begin + i, rows.end - 1) * p.a_row;
    const float* b = p.b + block * p.b_block;
    Tile tile;
    int64_t k = 0;
    for (; k + 2 <= p.depth; k += 2) tile.add<true>(a, k * p.a_depth, p.a_depth, b + k * kBlock);
    if (k < p.depth) tile.add<false>(a, k * p.a_depth, p.a_depth, b + k * kBlock);
    tile.finish(p, rows, p.c + rows.begin * p.c_row + block * kBlock);
  }

 private:
  static void add_product(float32x4_t& sums, float32x4_t rows, float32x4_t columns) {
    asm(RESNET_NEWER_ARM "bfmmla %0.4s, %1.8h, %2.8h" : "+w"(sums) : "w"(rows), "w"(columns));
  }

  template <bool kHasSecondLane>
  [[gnu::always_inline]] void add(const float* const* a, int64_t at, int64_t a_depth, const float* b) {
    const auto lanes_of = [&](const float* row) {
      if (kHasSecondLane && a_depth == 1) return vld1_f32(row + at);
      return float32x2_t{row[at], kHasSecondLane ? row[at + a_depth] : 0};
    };
    float32x4_t rows[kRowPairs];
#pragma GCC unroll 4
    for (int i = 0; i < kRowPairs; ++i) rows[i] = vcombine_f32(lanes_of(a[2 * i]), lanes_of(a[2 * i + 1]));
#pragma GCC unroll 4
    for (int j = 0; j < kVectorsInBlock; ++j) {
      const float32x4_t first = vld1q_f32(b + j * kVectorLanes);
      const float32x4_t second = kHasSecondLane ? vld1q_f32(b + kBlock + j * kVectorLanes) : vdupq_n_f32(0);
      const float32x4_t left = vzip1q_f32(first, second), right = vzip2q_f32(first, second);
#pragma GCC unroll 4
      for (int i = 0; i < kRowPairs; ++i) {
        add_product(sums_[i][j][0], rows[i], left);
        add_product(sums_[i][j][1], rows[i], right);
      }
    }
  }

  [[gnu::always_inline]] void finish(const Product& p, Range rows, float* c) const {
    const auto store = [&](float* to, float32x4_t sums) {
      vst1q_f32(to, p.accumulate ? vaddq_f32(sums, vld1q_f32(to)) : sums);
    };
#pragma GCC unroll 4
    for (int i = 0; i < kRowPairs; ++i, c += 2 * p.c_row) {
#pragma GCC unroll 4
      for (int j = 0; j < kVectorsInBlock; ++j) {
        const float32x4_t left = sums_[i][j][0], right = sums_[i][j][1];
        store(c + j * kVectorLanes, vcombine_f32(vget_low_f32(left), vget_low_f32(right)));
        if (2 * i + 1 < rows.size())
          store(c + p.c_row + j * kVectorLanes, vcombine_f32(vget_high_f32(left), vget_high_f32(right)));
      }
    }
  }

  // Each holds two columns of the upper row, and then of the lower.
  float32x4_t sums_[kRowPairs][kVectorsInBlock][2] = {};
};

}  // namespace

void multiply_bf16_matrices(const Product& product, Lookahead& lookahead) {
  constexpr std::array kByRowPairs = {Tile<1>::multiply, Tile<2>::multiply, Tile<kTileRows / 2>::multiply};
  for (int64_t repeat = 0; repeat < product.repeats; ++repeat) {
    const Product p = product.repeat(repeat);
    for (int64_t block = 0; block < p.blocks; ++block) {
      for (int64_t row = 0; row < p.rows; row += kTileRows) {
        const Range rows = {row, std::min(row + kTileRows, p.rows)};
        lookahead.fetch_for(rows.size() * p.depth * kBlock);
        kByRowPairs[(rows.size() - 1) / 2](p, rows, block);
      }
    }
  }
}

#else

void multiply_bf16_matrices(const Product&, Lookahead&) { fail("this kernel needs an Arm processor"); }

#endif

}  // namespace resnet::cpu
