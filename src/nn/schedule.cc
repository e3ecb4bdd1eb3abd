#include "nn/schedule.h"

#include <algorithm>
#include <cmath>

namespace resnet {

double Schedule::rate(int64_t step) const {
  const auto t = static_cast<double>(step);
  const auto total = static_cast<double>(total_steps);
  if (kind == Kind::Linear) {
    return t < warmup_steps ? peak * std::min(1.0, (t + 1) / warmup_steps)
                            : peak * std::max(0.0, total - t) / std::max(1.0, total - warmup_steps);
  }
  if (warmup_steps > 0 && t <= warmup_steps) return peak * t / warmup_steps;
  if (kind == Kind::Steps) {
    return peak * std::pow(0.1, std::ranges::count_if(drops, [&](int64_t drop) { return step >= drop; }));
  }
  if (kind == Kind::Polynomial) {
    const double end = std::min(peak, 1e-4);
    const double length = total - std::floor(warmup_steps) + 1;
    const double left = 1 - std::min(std::max(1.0, t - std::floor(warmup_steps)), length) / length;
    return (peak - end) * left * left + end;
  }
  return peak;
}

}  // namespace resnet
