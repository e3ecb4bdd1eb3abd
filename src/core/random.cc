#include "core/random.h"

#include <cmath>

namespace resnet {

// Marsaglia's polar method, which gives two values a draw.
double Random::normal() {
  has_spare_normal_ = !has_spare_normal_;
  if (!has_spare_normal_) return spare_normal_;
  for (;;) {
    const double x = uniform(-1, 1);
    const double y = uniform(-1, 1);
    const double radius = x * x + y * y;
    if (radius >= 1 || radius == 0) continue;
    const double scale = std::sqrt(-2 * std::log(radius) / radius);
    spare_normal_ = y * scale;
    return x * scale;
  }
}

// The ratio of two gamma variates (Marsaglia and Tsang 2000), as logarithms so that a small alpha cannot
// underflow.
double Random::symmetric_beta(double alpha) {
  const auto log_gamma_variate = [&] {
    const double d = alpha + 2.0 / 3;
    for (;;) {
      const double x = normal();
      const double v = std::pow(1 + x / std::sqrt(9 * d), 3);
      if (v > 0 && std::log(1 - uniform()) < x * x / 2 + d - d * v + d * std::log(v))
        return std::log(d * v) + std::log(1 - uniform()) / alpha;
    }
  };
  const double first = log_gamma_variate();
  return 1 / (1 + std::exp(log_gamma_variate() - first));
}

}  // namespace resnet
