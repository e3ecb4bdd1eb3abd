#include "nn/schedule.h"

#include <algorithm>
#include <cmath>
#include <numbers>

namespace resnet {
namespace {

double half_cosine(double share_done) { return (1 + std::cos(std::numbers::pi * share_done)) / 2; }

double rate_by_epochs(const Schedule& schedule, double step) {
  constexpr double kSlack = 1e-7;
  constexpr double kTimmFirstRate = 1e-4, kTimmLastRate = 1e-6, kTorchvisionFirstShare = 0.01;
  const bool timm = schedule.kind == Schedule::Kind::TimmCosine;
  const double peak = schedule.peak, warmup = schedule.warmup_steps;
  const auto total = static_cast<double>(schedule.total_steps);
  const double t = std::floor(step / schedule.steps_per_stair + kSlack) * schedule.steps_per_stair;
  if (t + kSlack < warmup)
    return std::lerp(timm ? std::min(kTimmFirstRate, peak) : kTorchvisionFirstShare * peak, peak, t / warmup);
  if (timm) return std::lerp(std::min(kTimmLastRate, peak), peak, half_cosine(t / total));
  return peak * half_cosine((t - warmup) / std::max(1.0, total - warmup));
}

}  // namespace

double Schedule::rate(int64_t step) const {
  const auto t = static_cast<double>(step);
  const auto total = static_cast<double>(total_steps);
  if (goes_by_epochs()) return rate_by_epochs(*this, t);
  if (kind == Kind::Linear || kind == Kind::Cosine) {
    if (t < warmup_steps) return peak * std::min(1.0, (t + 1) / warmup_steps);
    const double ahead = std::max(0.0, total - t), length = std::max(1.0, total - warmup_steps);
    return kind == Kind::Linear ? peak * ahead / length
                                : peak * (1 - std::cos(std::numbers::pi * ahead / length)) / 2;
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
