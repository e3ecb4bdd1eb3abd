// c[rows, blocks * kBlock] += a[rows, depth] b[depth, blocks * kBlock], in register tiles.
//   for each panel of up to kWidestTile blocks, and each strip of rows
//     for each k of depth:  tile += a[strip, k] b[k, panel], with a prefetch every kUnroll steps
//     store the tile in c, or add it to c
// If a is transposed, strips are the outer loop.
#include "backends/cpu/simd/product.h"

#include <array>
#include <bit>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/product.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// A tile's sums stay in registers: 24 of 32, or 12 of 16.
constexpr int kSumRegisters = kLanes == 16 || HWY_ARCH_ARM_A64 ? 24 : 12;
constexpr int kWidestTile = kLanes == 16 ? 4 : 1;
constexpr int tallest_tile(int blocks) { return std::clamp(kSumRegisters / (blocks * kVectors), 1, 8); }
constexpr int kUnroll = 4;

// `count` tiles of one size, each `a_next`, `b_next` and `c_next` after the one before.
struct TileRun {
  int64_t count;
  const float* a;
  const float* b;
  float* c;
  int64_t a_next, b_next, c_next;
};

// The part of b that comes next, fetched a little in each round of the tiles before it.
struct Upcoming {
  const float* at;
  int64_t step;
};

template <int kRows, int kBlocks>
struct Tile {
  static constexpr int kWidth = kBlocks * kVectors;
  Vec sums[kRows][kWidth];

  HWY_INLINE void add_outer_product(const float* a, int64_t a_row, const float* b, int64_t b_block) {
    Vec columns[kWidth];
    RESNET_UNROLLED
    for (int j = 0; j < kWidth; ++j) columns[j] = load(b + j / kVectors * b_block + j % kVectors * kLanes);
    RESNET_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      const Vec factor = splat(a[i * a_row]);
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) sums[i][j] = accumulate(sums[i][j], factor, columns[j]);
    }
  }

  template <class Visit>
  HWY_INLINE void for_each(float* c, int64_t c_row, const Visit& visit) {
    RESNET_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) visit(sums[i][j], c + i * c_row + j * kLanes);
    }
  }
};

// One of a's two strides is 1, and knowing which frees the registers that the addresses would take.
template <int kRows, int kBlocks, bool kTransposed>
HWY_NOINLINE void multiply_tiles(const Product& p, const TileRun& tiles, Upcoming& upcoming,
                                 Lookahead& lookahead) {
  TileRun run = tiles;  // passed by value, its copy on the stack would stall a shallow product
  const int64_t a_row = kTransposed ? 1 : p.a_row;
  const int64_t a_depth = kTransposed ? p.a_depth : 1;
  const int64_t b_block = p.b_block;
  const int64_t rounds = p.depth / kUnroll;
  const float* const* lines = lookahead.lines();
  int64_t position = lookahead.position;
  auto [soon, soon_step] = upcoming;
  constexpr int64_t kOneLine = 1 << Lookahead::kFractionBits;
  auto pace = static_cast<int64_t>(lookahead.per_multiply_add * (kUnroll * kRows * kBlocks * kBlock));
  if (position + pace * rounds * run.count > lookahead.end()) {
    pace = (lookahead.end() - position) / (rounds * run.count);
  }
  // A round fetches one line at most. A shallow product has too few rounds, and fetches the rest before each
  // tile.
  const int64_t lines_before_tile = std::max<int64_t>(pace - kOneLine, 0) * rounds / kOneLine;
  pace = std::min(pace, kOneLine);

  for (; run.count > 0; --run.count, run.a += run.a_next, run.b += run.b_next, run.c += run.c_next) {
    for (int64_t i = 0; i < lines_before_tile; ++i, position += kOneLine)
      __builtin_prefetch(lines[position >> Lookahead::kFractionBits], 0, 2);
    Tile<kRows, kBlocks> tile;
    tile.for_each(run.c, p.c_row, [](Vec& sum, float*) HWY_ATTR { sum = zero(); });
    if (p.accumulate)
      tile.for_each(run.c, p.c_row, [](Vec&, float* c) HWY_ATTR { __builtin_prefetch(c, 1); });
    const float* a = run.a;
    const float* b = run.b;
    for (const float* end = b + rounds * kUnroll * kBlock; b != end; position += pace, soon += soon_step) {
      RESNET_UNROLLED
      for (int block = 0; block < kBlocks; ++block) __builtin_prefetch(soon + block * b_block, 0, 2);
      __builtin_prefetch(lines[position >> Lookahead::kFractionBits], 0, 2);
      RESNET_UNROLLED
      for (int k = 0; k < kUnroll; ++k, a += a_depth, b += kBlock)
        tile.add_outer_product(a, a_row, b, b_block);
    }
    for (const float* end = run.b + p.depth * kBlock; b != end; a += a_depth, b += kBlock) {
      tile.add_outer_product(a, a_row, b, b_block);
    }
    if (p.accumulate) {
      tile.for_each(run.c, p.c_row, [](Vec& sum, float* c) HWY_ATTR { sum = hn::Add(sum, load(c)); });
    }
    tile.for_each(run.c, p.c_row, [](Vec& sum, float* c) HWY_ATTR { store(sum, c); });
  }
  lookahead.position = position;
  upcoming.at = soon;
}

using TileKernel = void (*)(const Product&, const TileRun&, Upcoming&, Lookahead&);

template <int kBlocks, bool kTransposed, int kRows = tallest_tile(kBlocks)>
TileKernel tile_kernel(int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile_kernel<kBlocks, kTransposed, kRows - 1>(rows);
  }
  return multiply_tiles<kRows, kBlocks, kTransposed>;
}

// Covers `panels` panels of kBlocks blocks from block `first` on. Rows are shared out evenly, since a strip
// of one or two rows would wait on its own sums.
template <int kBlocks, bool kTransposed>
void multiply_panels(const Product& p, int64_t first, int64_t panels, Lookahead& lookahead) {
  const int64_t strips = ceil_div(p.rows, tallest_tile(kBlocks));
  const int64_t height = p.rows / strips;
  const struct {
    int64_t count, height, first_row;
    TileKernel kernel;
  } groups[2] = {{p.rows % strips, height + 1, 0, tile_kernel<kBlocks, kTransposed>(height + 1)},
                 {strips - p.rows % strips, height, p.rows % strips * (height + 1),
                  tile_kernel<kBlocks, kTransposed>(height)}};
  const int64_t b_panel = kBlocks * p.b_block;
  const int64_t c_panel = kBlocks * kBlock;
  const int64_t step = std::min(kBlock, ceil_div(kUnroll * kBlock, strips));

  for (int64_t repeat = 0; repeat < p.repeats; ++repeat) {
    const float* a = p.a + repeat * p.a_step;
    const float* b = p.b + repeat * p.b_step + first * p.b_block;
    float* c = p.c + repeat * p.c_step + first * kBlock;
    if constexpr (kTransposed) {
      Upcoming upcoming = {b + p.b_step, p.b_step > 0 ? step : 0};
      // A transposed strip of a is scattered over many lines, so it is the one kept in the nearest cache.
      for (const auto& g : groups) {
        for (int64_t row = g.first_row; row < g.first_row + g.count * g.height; row += g.height) {
          g.kernel(p, {panels, a + row, b, c + row * p.c_row, 0, b_panel, c_panel}, upcoming, lookahead);
        }
      }
    } else {
      for (int64_t panel = 0; panel < panels; ++panel, b += b_panel, c += c_panel) {
        const bool last = panel + 1 == panels && p.b_step > 0;
        Upcoming upcoming = {last ? b - panel * b_panel + p.b_step : b + b_panel, step};
        for (const auto& g : groups) {
          if (g.count == 0) continue;
          const TileRun run = {
              g.count, a + g.first_row * p.a_row, b, c + g.first_row * p.c_row, g.height * p.a_row,
              0,       g.height * p.c_row};
          g.kernel(p, run, upcoming, lookahead);
        }
      }
    }
  }
}

template <int kBlocks>
void multiply_from(const Product& p, int64_t first, Lookahead& lookahead) {
  const int64_t panels = (p.blocks - first) / kBlocks;
  if (panels > 0 && p.a_depth == 1) multiply_panels<kBlocks, false>(p, first, panels, lookahead);
  if (panels > 0 && p.a_depth != 1) multiply_panels<kBlocks, true>(p, first, panels, lookahead);
  if constexpr (kBlocks > 1) multiply_from<kBlocks / 2>(p, first + panels * kBlocks, lookahead);
}

void multiply(const Product& product, Lookahead& lookahead) {
  if (product.rows == 0) return;
  const bool panels_are_alike =
      product.blocks % kWidestTile == 0 || std::has_single_bit<uint64_t>(product.blocks);
  if (panels_are_alike) return multiply_from<kWidestTile>(product, 0, lookahead);
  // Each width of panel would otherwise run through all the repeats by itself.
  Product one = product;
  one.repeats = 1;
  for (int64_t i = 0; i < product.repeats; ++i, one.a += one.a_step, one.b += one.b_step, one.c += one.c_step)
    multiply_from<kWidestTile>(one, 0, lookahead);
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

HWY_EXPORT(multiply);
HWY_EXPORT(run_peak_arithmetic);

void multiply(const Product& product, Lookahead& lookahead) {
  HWY_DYNAMIC_DISPATCH(multiply)(product, lookahead);
}
double run_peak_arithmetic(int64_t rounds) { return HWY_DYNAMIC_DISPATCH(run_peak_arithmetic)(rounds); }

}  // namespace resnet::cpu
#endif
