#pragma once

// A Product in AMX's tiles of 16 rows by 16 lanes. A block of b is such a tile as it lies.
//   for each slice of depth, and each strip of 32 rows
//     copy the strip of a into whole tiles, unless it is made of them
//     for each pair of blocks:  four tiles of c += two of a times two of b, for every 16 lanes of depth
//
// A Unit supplies the instructions, so that a model of them can stand in:
//   kIsWhole                whether its sums are integers
//   configure(config), release()
//   zero<T>(), load<T>(from, stride), store<T>(to, stride), with strides in bytes
//   multiply<C, A, B>()

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>

#include "backends/cpu/simd/products/product.h"
#include "backends/cpu/simd/transpose.h"

namespace resnet::cpu {

inline constexpr int64_t kAmxRows = 16;

/// What ldtilecfg reads.
struct alignas(64) AmxConfig {
  static constexpr int kTiles = 8;
  uint8_t palette = 1, start_row = 0;
  std::array<uint8_t, 14> reserved = {};
  std::array<uint16_t, 16> row_bytes = {};
  std::array<uint8_t, 16> rows = {};
};
static_assert(sizeof(AmxConfig) == 64);

template <class Unit>
class AmxProduct {
 public:
  static void multiply(const Product& product, Lookahead& lookahead) {
    AmxConfig config;
    std::fill_n(config.row_bytes.begin(), AmxConfig::kTiles, kBlockBytes);
    std::fill_n(config.rows.begin(), AmxConfig::kTiles, kAmxRows);
    Unit::configure(config);
    AmxProduct tiles(lookahead);
    for (int64_t repeat = 0; repeat < product.repeats; ++repeat) {
      for (int64_t first = 0; first < product.depth; first += kSliceDepth)
        tiles.multiply_slice(slice_of(product.repeat(repeat), first));
    }
    Unit::release();
  }

 private:
  static constexpr int64_t kSliceDepth = 16 * kBlock;
  static constexpr int64_t kStripRows = 2 * kAmxRows;
  static constexpr int64_t kTileLanes = kAmxRows * kBlock;
  // Tiles 0 to 3 hold c, row by row.
  static constexpr int kFirstOfA = 4, kFirstOfB = 6;

  /// Some rows of a. Lanes are `row` apart down a tile, and tiles `step` apart in depth.
  struct Strip {
    const float* lanes;
    int64_t row, step;
    Range rows;
  };

  explicit AmxProduct(Lookahead& lookahead) : lookahead_(lookahead) {}

  static Product slice_of(Product p, int64_t first) {
    if (first + kSliceDepth < p.depth) p.scales = nullptr;
    p.depth = std::min(kSliceDepth, p.depth - first);
    p.a += first * p.a_depth;
    p.b += first * kBlock;
    p.accumulate |= first > 0;
    return p;
  }

  void multiply_slice(const Product& p) {
    for (int64_t row = 0; row < p.rows; row += kStripRows) {
      const Strip strip = strip_of(p, {row, std::min(row + kStripRows, p.rows)});
      if (strip.rows.size() > kAmxRows) {
        multiply_strip<2>(p, strip);
      } else {
        multiply_strip<1>(p, strip);
      }
    }
  }

  // Rows past the last hold junk, whose sums are dropped. Depth past the last is zero.
  Strip strip_of(const Product& p, Range rows) {
    const float* a = p.a + rows.begin * p.a_row;
    if (p.a_depth == 1 && rows.size() % kAmxRows == 0 && p.depth % kBlock == 0)
      return {a, p.a_row, kBlock, rows};
    for (int64_t k = 0; k < p.depth; k += kBlock) {
      const int64_t lanes = std::min(kBlock, p.depth - k);
      float* to = strip_ + k * kStripRows;
      if (p.a_depth != 1) {
        interleave_runs(a + k * p.a_depth, p.a_depth, lanes, rows.size(), to);
        continue;
      }
      for (int64_t i = 0; i < rows.size(); ++i, to += kBlock)
        std::fill(std::copy_n(a + i * p.a_row + k, lanes, to), to + kBlock, 0.0F);
    }
    return {strip_, kBlock, kStripRows * kBlock, rows};
  }

  template <int kHigh>
  void multiply_strip(const Product& p, const Strip& a) {
    int64_t block = 0;
    for (; block + 2 <= p.blocks; block += 2) multiply_tiles<kHigh, 2>(p, a, block);
    if (block < p.blocks) multiply_tiles<kHigh, 1>(p, a, block);
  }

  template <int kCount, class Visit>
  static void for_each_of(const Visit& visit) {
    visit(std::integral_constant<int, 0>());
    if constexpr (kCount > 1) visit(std::integral_constant<int, 1>());
  }

  template <int kHigh, int kWide>
  void multiply_tiles(const Product& p, const Strip& a, int64_t block) {
    const auto for_each_sum = [](const auto& visit) {
      for_each_of<kHigh>([&](auto i) { for_each_of<kWide>([&](auto j) { visit(i, j); }); });
    };
    const auto rows_of = [&](int64_t i) {
      return Range{a.rows.begin + i * kAmxRows, std::min(a.rows.begin + (i + 1) * kAmxRows, a.rows.end)};
    };
    for_each_sum([&](auto i, auto j) { start<2 * i() + j()>(p, rows_of(i), (block + j) * kBlock); });
    for (int64_t k = 0; k < p.depth; k += kBlock) {
      const int64_t lanes = std::min(kBlock, p.depth - k);
      for_each_of<kHigh>([&](auto i) {
        Unit::template load<kFirstOfA + i()>(a.lanes + k / kBlock * a.step + i * kAmxRows * a.row,
                                             a.row * kFloatBytes);
      });
      for_each_of<kWide>([&](auto j) {
        load_rows<kFirstOfB + j()>(p.b + (block + j) * p.b_block + k * kBlock, kBlock, lanes);
      });
      for_each_sum(
          [](auto i, auto j) { Unit::template multiply<2 * i() + j(), kFirstOfA + i(), kFirstOfB + j()>(); });
      lookahead_.fetch_for(a.rows.size() * lanes * kWide * kBlock);
    }
    for_each_sum([&](auto i, auto j) { finish<2 * i() + j()>(p, rows_of(i), (block + j) * kBlock); });
  }

  // The rest are zero.
  template <int kTile>
  void load_rows(const float* from, int64_t stride, int64_t rows) {
    if (rows == kAmxRows) return Unit::template load<kTile>(from, stride * kFloatBytes);
    for (int64_t i = 0; i < rows; ++i) std::copy_n(from + i * stride, kBlock, edge_ + i * kBlock);
    std::fill(edge_ + rows * kBlock, edge_ + kTileLanes, 0.0F);
    Unit::template load<kTile>(edge_, kBlockBytes);
  }

  template <int kTile>
  void start(const Product& p, Range rows, int64_t column) {
    if (!p.accumulate) return Unit::template zero<kTile>();
    load_rows<kTile>(p.c + rows.begin * p.c_row + column, p.c_row, rows.size());
  }

  template <int kTile>
  void finish(const Product& p, Range rows, int64_t column) {
    float* c = p.c + rows.begin * p.c_row + column;
    const bool is_scaled = Unit::kIsWhole && p.scales != nullptr;
    if (rows.size() == kAmxRows && !is_scaled) return Unit::template store<kTile>(c, p.c_row * kFloatBytes);
    Unit::template store<kTile>(edge_, kBlockBytes);
    for (const float* sums = edge_; sums != edge_ + rows.size() * kBlock; sums += kBlock, c += p.c_row) {
      if (!is_scaled) {
        std::copy_n(sums, kBlock, c);
        continue;
      }
      for (int64_t j = 0; j < kBlock; ++j)
        c[j] =
            static_cast<float>(std::bit_cast<int32_t>(sums[j]) + p.starts[column + j]) * p.scales[column + j];
    }
  }

  Lookahead& lookahead_;
  alignas(kBlockBytes) float strip_[kStripRows * kSliceDepth];
  alignas(kBlockBytes) float edge_[kTileLanes];
};

}  // namespace resnet::cpu
