#include "backends/cpu/kernels/conv/sharing.h"

#include <algorithm>

#include "core/shape.h"

namespace resnet::cpu {
namespace {

int64_t units_of(const Extent& extent) { return ceil_div(extent.size, extent.unit); }

double largest_part(const Extent& extent, int64_t parts) {
  return static_cast<double>(std::min(extent.size, ceil_div(units_of(extent), parts) * extent.unit));
}

}  // namespace

Parts share_out(int threads, const Extent& results, const Extent& depth, const Extent& filters,
                const TaskCosts& costs) {
  // The usual parts were chosen by measurement, and these costs are rough.
  constexpr double kClearGain = 0.9;
  constexpr double kTaskCost = 1e5;
  constexpr int64_t kMostTasksPerThread = 3;
  const auto time_with = [&](const Parts& parts) {
    const double r = largest_part(results, parts.results);
    const double d = largest_part(depth, parts.depth);
    const double f = largest_part(filters, parts.filters);
    const double task =
        costs.multiply * r * d * f + costs.input * r * d + costs.output * r * f + costs.weight * d * f;
    return static_cast<double>(ceil_div(parts.results * parts.depth * parts.filters, threads)) *
           (task + kTaskCost);
  };

  Parts best = {results.usual_parts, depth.usual_parts, filters.usual_parts};
  const int64_t usual_tasks = best.results * best.depth * best.filters;
  if (usual_tasks % threads == 0 || usual_tasks > 2 * kMostTasksPerThread * threads) return best;
  double best_time = kClearGain * time_with(best);
  const int64_t most = kMostTasksPerThread * threads;
  for (int64_t r = results.least_parts; r <= std::min(units_of(results), most); ++r) {
    for (int64_t d = depth.least_parts; d <= std::min(units_of(depth), most / r); ++d) {
      for (int64_t f = filters.least_parts; f <= std::min(units_of(filters), most / r / d); ++f) {
        const double time = time_with({r, d, f});
        if (time >= best_time) continue;
        best = {r, d, f};
        best_time = time;
      }
    }
  }
  return best;
}

}  // namespace resnet::cpu
