// The loop nest of every product: c[rows, blocks * kBlock] += a[rows, depth] b[depth, blocks * kBlock], in
// register tiles. Compiled once for each Highway target.
//   for each panel of up to kWidestTile blocks, and each strip of rows
//     for each k of depth:  tile += a[strip, k] b[k, panel], with a prefetch every kUnroll lanes
//     store the tile in c, or add it to c
// If a is transposed, strips are the outer loop.
//
// An Instruction supplies the rest:
//   Sum                  Vec or Integers
//   kStep                the lanes of depth that it takes at once
//   kWidestTile, tallest_tile(blocks)
//   factor(a), column(b) its operands, from their first lanes
//   add(sum, factor, column)
//   zero_factor()        only if factor() moves its values: what it makes of zeros
#if defined(RESNET_TILES_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_TILES_INL_H
#undef RESNET_TILES_INL_H
#else
#define RESNET_TILES_INL_H
#endif

#include <type_traits>

#include "backends/cpu/simd/block-inl.h"
#include "backends/cpu/simd/products/product.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

/// The tiles of an instruction that adds to its sum in place. The sums take 24 of 32 registers, or 12 of 16.
struct FullTiles {
  static constexpr int kStep = 1;
  static constexpr int kSumRegisters = kLanes == 16 || HWY_ARCH_ARM_A64 ? 24 : 12;
  static constexpr int kWidestTile = kLanes == 16 ? 4 : 1;
  static constexpr int tallest_tile(int blocks) {
    return std::clamp(kSumRegisters / (blocks * kVectors), 1, 8);
  }
};

/// A portable twin's, which leave registers for taking lanes apart.
struct TwinTiles {
  static constexpr int kStep = 1;
  static constexpr int kWidestTile = 1;
  static constexpr int tallest_tile(int /*blocks*/) { return std::clamp(8 / kVectors, 1, 4); }
};

/// A lane of a, in every lane of a vector.
HWY_INLINE Integers splat_lane(const float* from) {
  int32_t lane = 0;
  std::memcpy(&lane, from, sizeof lane);
  return splat_integer(lane);
}

/// For an instruction that takes whole lanes of integers.
struct IntegerLanes {
  using Sum = Integers;
  static HWY_INLINE Integers factor(const float* a) { return splat_lane(a); }
  static HWY_INLINE Integers column(const float* b) { return load_integers(b); }
};

inline constexpr int kUnroll = 4;

// `count` tiles of one size, each `a_next`, `b_next` and `c_next` after the one before.
struct TileRun {
  int64_t count;
  const float* a;
  const float* b;
  float* c;
  int64_t a_next, b_next, c_next;
  int64_t column;  // of the first
};

// The part of b that comes next, fetched a little in each round of the tiles before it.
struct Upcoming {
  const float* at;
  int64_t step;
};

template <class Instruction, int kRows, int kBlocks>
struct Tile {
  using Sum = typename Instruction::Sum;
  static constexpr bool kIsWhole = std::is_same_v<Sum, Integers>;
  static constexpr int kWidth = kBlocks * kVectors;
  static constexpr bool kMovesFactors = requires { Instruction::zero_factor(); };
  Sum sums[kRows][kWidth];
  Sum of_zeros[kMovesFactors ? kWidth : 1];  // what a row of zeros comes to, which every row has too much

  static HWY_INLINE Sum sum_from(Vec lanes) {
    if constexpr (kIsWhole) {
      return bits_of(lanes);
    } else {
      return lanes;
    }
  }

  template <class Visit>
  HWY_INLINE void for_each(float* c, int64_t c_row, const Visit& visit) {
    RESNET_UNROLLED
    for (int i = 0; i < kRows; ++i, c = stepped(c, c_row)) {
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) visit(sums[i][j], c + j * kLanes, j);
    }
  }

  HWY_INLINE void start(const Product& p, float* c, int64_t column) {
    RESNET_UNROLLED
    for (int j = 0; j < kWidth; ++j) {
      Sum first = sum_from(zero());
      if constexpr (kIsWhole) {
        if (p.scales != nullptr) first = hn::LoadU(IntegerTag(), p.starts + column + j * kLanes);
      }
      RESNET_UNROLLED
      for (int i = 0; i < kRows; ++i) sums[i][j] = first;
      if constexpr (kMovesFactors) of_zeros[j] = sum_from(zero());
    }
    if (p.accumulate) for_each(c, p.c_row, [](Sum&, float* at, int) HWY_ATTR { __builtin_prefetch(at, 1); });
  }

  HWY_INLINE void add_outer_product(const float* a, int64_t a_row, const float* b, int64_t b_block) {
    decltype(Instruction::column(b)) columns[kWidth];
    RESNET_UNROLLED
    for (int j = 0; j < kWidth; ++j)
      columns[j] = Instruction::column(b + j / kVectors * b_block + j % kVectors * kLanes);
    RESNET_UNROLLED
    for (int i = 0; i < kRows; ++i) {
      const auto factor = Instruction::factor(a + i * a_row);
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) Instruction::add(sums[i][j], factor, columns[j]);
    }
    if constexpr (kMovesFactors) {
      RESNET_UNROLLED
      for (int j = 0; j < kWidth; ++j) Instruction::add(of_zeros[j], Instruction::zero_factor(), columns[j]);
    }
  }

  HWY_INLINE void finish(const Product& p, float* c, int64_t column) {
    const int64_t c_row = p.c_row;
    if constexpr (kMovesFactors)
      for_each(c, c_row, [&](Sum& sum, float*, int j) HWY_ATTR { sum = hn::Sub(sum, of_zeros[j]); });
    if (p.accumulate)
      for_each(c, c_row, [](Sum& sum, float* at, int) HWY_ATTR { sum = hn::Add(sum, sum_from(load(at))); });
    if constexpr (kIsWhole) {
      if (p.scales != nullptr) {
        Vec scales[kWidth];
        RESNET_UNROLLED
        for (int j = 0; j < kWidth; ++j) scales[j] = load(p.scales + column + j * kLanes);
        return for_each(c, c_row, [&](Sum& sum, float* at, int j) RESNET_INLINED {
          store(hn::Mul(hn::ConvertTo(Tag(), sum), scales[j]), at);
        });
      }
    }
    for_each(c, c_row, [](Sum& sum, float* at, int) HWY_ATTR { store(sum, at); });
  }
};

// One of a's two strides is 1, and knowing which frees the registers that the addresses would take.
template <class Instruction, int kRows, int kBlocks, bool kTransposed>
HWY_NOINLINE void multiply_tiles(const Product& p, const TileRun& tiles, Upcoming& upcoming,
                                 Lookahead& lookahead) {
  constexpr int kStep = Instruction::kStep;
  TileRun run = tiles;  // passed by value, its copy on the stack would stall a shallow product
  const int64_t a_row = kTransposed ? 1 : p.a_row;
  const int64_t a_step = (kTransposed ? p.a_depth : 1) * kStep;
  const int64_t b_block = p.b_block;
  const int64_t rounds = p.depth / kUnroll;
  const void* const* lines = lookahead.lines();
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
    Tile<Instruction, kRows, kBlocks> tile;
    tile.start(p, run.c, run.column);
    const float* a = run.a;
    const float* b = run.b;
    for (const float* end = b + rounds * kUnroll * kBlock; b != end; position += pace, soon += soon_step) {
      RESNET_UNROLLED
      for (int block = 0; block < kBlocks; ++block) __builtin_prefetch(soon + block * b_block, 0, 2);
      __builtin_prefetch(lines[position >> Lookahead::kFractionBits], 0, 2);
      RESNET_UNROLLED
      for (int k = 0; k < kUnroll; k += kStep, a += a_step, b += kStep * kBlock)
        tile.add_outer_product(a, a_row, b, b_block);
    }
    for (const float* end = run.b + p.depth * kBlock; b != end; a += a_step, b += kStep * kBlock) {
      tile.add_outer_product(a, a_row, b, b_block);
    }
    tile.finish(p, run.c, run.column);
  }
  lookahead.position = position;
  upcoming.at = soon;
}

using TileKernel = void (*)(const Product&, const TileRun&, Upcoming&, Lookahead&);

template <class Instruction, int kBlocks, bool kTransposed, int kRows = Instruction::tallest_tile(kBlocks)>
TileKernel tile_kernel(int64_t rows) {
  if constexpr (kRows > 1) {
    if (rows < kRows) return tile_kernel<Instruction, kBlocks, kTransposed, kRows - 1>(rows);
  }
  return multiply_tiles<Instruction, kRows, kBlocks, kTransposed>;
}

// Neighbouring strips of rows that have one height.
struct Strips {
  int64_t count, height, first_row;
  TileKernel kernel;

  int64_t end_row() const { return first_row + count * height; }
};

// Covers `panels` panels of kBlocks blocks from block `first` on. Rows are shared out evenly, since a strip
// of one or two rows would wait on its own sums.
template <class Instruction, int kBlocks, bool kTransposed>
void multiply_panels(const Product& p, int64_t first, int64_t panels, Lookahead& lookahead) {
  const int64_t strips = ceil_div(p.rows, Instruction::tallest_tile(kBlocks));
  const int64_t height = p.rows / strips;
  const Strips tall_strips = {.count = p.rows % strips,
                              .height = height + 1,
                              .first_row = 0,
                              .kernel = tile_kernel<Instruction, kBlocks, kTransposed>(height + 1)};
  const Strips short_strips = {.count = strips - tall_strips.count,
                               .height = height,
                               .first_row = tall_strips.end_row(),
                               .kernel = tile_kernel<Instruction, kBlocks, kTransposed>(height)};
  const Strips groups[] = {tall_strips, short_strips};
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
      for (const Strips& g : groups) {
        for (int64_t row = g.first_row; row < g.end_row(); row += g.height) {
          const TileRun across = {.count = panels,
                                  .a = a + row,
                                  .b = b,
                                  .c = c + row * p.c_row,
                                  .b_next = b_panel,
                                  .c_next = c_panel};
          g.kernel(p, across, upcoming, lookahead);
        }
      }
    } else {
      for (int64_t panel = 0; panel < panels; ++panel, b += b_panel, c += c_panel) {
        const bool last = panel + 1 == panels && p.b_step > 0;
        Upcoming upcoming = {last ? b - panel * b_panel + p.b_step : b + b_panel, step};
        for (const Strips& g : groups) {
          if (g.count == 0) continue;
          const TileRun down = {.count = g.count,
                                .a = a + g.first_row * p.a_row,
                                .b = b,
                                .c = c + g.first_row * p.c_row,
                                .a_next = g.height * p.a_row,
                                .c_next = g.height * p.c_row,
                                .column = first * kBlock + panel * c_panel};
          g.kernel(p, down, upcoming, lookahead);
        }
      }
    }
  }
}

template <class Instruction, int kBlocks = Instruction::kWidestTile>
void multiply_from(const Product& p, int64_t first, Lookahead& lookahead) {
  int64_t panels = (p.blocks - first) / kBlocks;
  // A panel of one block has too few sums to keep the multipliers busy, so five are cut into three and two.
  if (kBlocks == 4 && panels > 0 && p.blocks % kBlocks == 1) --panels;
  if (panels > 0 && p.a_depth == 1) multiply_panels<Instruction, kBlocks, false>(p, first, panels, lookahead);
  if constexpr (std::is_same_v<typename Instruction::Sum, Vec>) {
    if (panels > 0 && p.a_depth != 1)
      multiply_panels<Instruction, kBlocks, true>(p, first, panels, lookahead);
  }
  if constexpr (kBlocks > 1) multiply_from<Instruction, kBlocks - 1>(p, first + panels * kBlocks, lookahead);
}

template <class Instruction>
void multiply_with(const Product& product, Lookahead& lookahead) {
  if (product.rows == 0) return;
  const bool panels_are_alike =
      product.blocks % Instruction::kWidestTile == 0 || product.blocks < Instruction::kWidestTile;
  if (panels_are_alike) return multiply_from<Instruction>(product, 0, lookahead);
  // Each width of panel would otherwise run through all the repeats by itself.
  for (int64_t i = 0; i < product.repeats; ++i) multiply_from<Instruction>(product.repeat(i), 0, lookahead);
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
