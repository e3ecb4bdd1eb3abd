#include "backends/cpu/kernels/conv/algorithm.h"

#include <fmt/core.h>

#include <algorithm>

#include "backends/cpu/kernels/conv/winograd_conv.h"
#include "backends/cpu/simd/winograd.h"

namespace resnet::cpu {
namespace {

using enum Element;

// In multiply-adds of floats, for each pair of channel and filter.
double cost_of(const Algorithm& algorithm, const Plan& plan, const Correlation& c) {
  constexpr double kFetchFloatCost = 8;
  constexpr double kRemakeWeightCost = 24;
  constexpr int64_t kTilesForEachTransform = 4;
  constexpr int64_t kTilesForEachWordTransform = 16;
  const MicroKernel& kernel = *algorithm.kernel;
  // So many weights come from memory in every run, and not from the last cache.
  constexpr int64_t kMostCachedBytes = 32 << 20;
  constexpr double kStreamFloatCost = 40;
  const int64_t points = algorithm.tile == 0 ? c.taps_high * c.taps_wide : winograd_points(algorithm.tile);
  const bool streams = points * c.channels * c.filters * bytes_of(kernel.operand) > kMostCachedBytes;
  const double fetch =
      (streams ? kStreamFloatCost : kFetchFloatCost) / static_cast<double>(values_in_lane(kernel.operand));
  const double per_weight = plan.caches_weights ? fetch : kRemakeWeightCost;
  if (algorithm.tile == 0) {
    const double products = static_cast<double>(c.results()) * kernel.cost;
    return static_cast<double>(points) * (products + per_weight);
  }
  const int64_t tiles = winograd_tile_count(c, algorithm.tile);
  const int64_t transforms =
      tiles / (kernel.operand == I16 ? kTilesForEachWordTransform : kTilesForEachTransform);
  const double products = static_cast<double>(tiles) * kernel.cost;
  return static_cast<double>(points) * (products + static_cast<double>(transforms) + per_weight);
}

Algorithm cheapest(const std::vector<Algorithm>& algorithms, const Plan& plan, const Correlation& c) {
  return std::ranges::min(algorithms, {}, [&](const Algorithm& each) { return cost_of(each, plan, c); });
}

// Tiles of 3 are for the small maps that they fill exactly, such as 6x6.
Algorithm in_large_tiles(const Plan& plan, const Correlation& c) {
  const Algorithm in_fours = {&micro_kernel(F32), 4};
  if (c.rows % 3 != 0 || c.columns % 3 != 0) return in_fours;
  return cheapest({in_fours, {&micro_kernel(F32), 3}}, plan, c);
}

// The direct algorithm comes first. In bfloat16, tiles of 4 would have ten times its error.
std::vector<Algorithm> algorithms_for(const Plan& plan, const Correlation& c, DType dtype) {
  // With fewer channels, the transforms cost more than they save.
  constexpr int64_t kLeastChannels = 8;
  constexpr int64_t kLeastNarrowChannels = 2 * kBlock;
  const MicroKernel& direct = micro_kernel_for(plan, dtype);
  std::vector<Algorithm> all = {{&direct}};
  if (!suits_winograd(c) || c.channels < kLeastChannels) return all;

  const bool suits_pairs = c.channels >= kLeastNarrowChannels && c.channels % 2 == 0;
  if (direct.operand == U8) {
    if (suits_pairs && c.channels <= kMostWordChannels) all.push_back({&micro_kernel(I16), 4});
    return all;
  }
  all.push_back({direct.operand == BF16 && suits_pairs ? &direct : &micro_kernel(F32), 2});
  all.push_back(in_large_tiles(plan, c));
  return all;
}

}  // namespace

const MicroKernel& micro_kernel_for(const Plan& plan, DType dtype) {
  if (dtype == DType::U8) return micro_kernel(U8);
  return micro_kernel(dtype == DType::BF16 && plan.tuning.multiplies_bf16 ? BF16 : F32);
}

Algorithm fastest_algorithm(const Plan& plan, const Correlation& c, DType dtype) {
  return cheapest(algorithms_for(plan, c, dtype), plan, c);
}

// The gradient has no tiles of 2. Where those would win in floats, larger ones hold much padding, and must
// win clearly.
Algorithm fastest_gradient_algorithm(const Plan& plan, const Correlation& forward, DType dtype) {
  constexpr double kClearGain = 0.7;
  const Algorithm direct = {&micro_kernel_for(plan, dtype)};
  const Algorithm tiled = in_large_tiles(plan, forward);
  const int tile = fastest_algorithm(plan, forward, DType::F32).tile;
  const double limit = cost_of(direct, plan, forward) * (tile == tiled.tile ? 1 : kClearGain);
  return tile > 0 && cost_of(tiled, plan, forward) < limit ? tiled : direct;
}

std::string kernel_name(const Convolution& conv, const char* pass, const Algorithm& algorithm) {
  const WindowAttrs& w = conv.window;
  const Element operand = algorithm.kernel->operand;
  const char* type = operand == F32 ? "" : operand == BF16 ? "bf16 " : "int8 ";
  const char* kind = conv.is_depthwise() ? "depthwise" : w.groups > 1 ? "grouped conv" : "conv";
  const std::string stride = w.stride > 1 ? fmt::format("/{}", w.stride) : "";
  const std::string tile = algorithm.tile > 0 ? fmt::format(", winograd {}", algorithm.tile) : "";
  return fmt::format("{}{} {}x{}{}{}{}", type, kind, w.height, w.width, stride, pass, tile);
}

}  // namespace resnet::cpu
