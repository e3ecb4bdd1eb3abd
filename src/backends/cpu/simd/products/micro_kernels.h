#pragma once

#include <span>
#include <string_view>

#include "backends/cpu/simd/products/product.h"

namespace resnet::cpu {

/// One way to compute a Product. All that have one `operand` take the same layout.
struct MicroKernel {
  std::string_view name;
  Element operand;
  /// A product's depth is a multiple of so many values.
  int64_t depth_unit;
  /// Work is cut at multiples of so many rows.
  int64_t tile_rows;
  /// About how long a multiply-add takes, where one of floats takes 1. Algorithms are chosen by it. A
  /// portable twin states the cost of what it stands in for, so that the same are chosen.
  double cost;
  /// With the instruction set in use.
  bool (*runs_here)();
  void (*multiply)(const Product&, Lookahead&);
  /// If not null, it may multiply only blocks of b, of `depth` lanes, for which this holds.
  bool (*accepts)(const float* block, int64_t depth) = nullptr;
  /// We have run it only on an emulator or a model. Before its first use it is compared with its twin.
  bool is_untried = false;

  /// The lanes that so many values of depth take, with their padding.
  int64_t lanes(int64_t values) const { return round_up(values, depth_unit) / values_in_lane(operand); }
};

/// For each operand the best comes first, and last a portable twin, which runs anywhere and accepts all.
std::span<const MicroKernel> micro_kernels();

/// The best that runs here. An untried one that differs from its twin is passed over, with a notice.
const MicroKernel& micro_kernel(Element operand);
const MicroKernel& portable_twin(Element operand);

/// Whether the best for bfloat16 is faster here than that for floats.
bool bf16_products_are_faster();

}  // namespace resnet::cpu
