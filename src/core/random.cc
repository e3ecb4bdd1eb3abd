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

}  // namespace resnet
