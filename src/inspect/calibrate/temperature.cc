#include "inspect/calibrate/temperature.h"

#include <cmath>
#include <numbers>

namespace resnet {

// The loss is convex in the inverse of the temperature, so a golden-section search finds its minimum.
double fit_temperature(const ClassTask& task, const OutputRows& scores, int64_t classes,
                       const DataSplit& split) {
  constexpr double kLargestFactor = 20, kTolerance = 1e-3;
  std::vector<float> logits(classes);
  const auto loss_at = [&](double log_temperature) {
    const auto temperature = static_cast<float>(std::exp(log_temperature));
    double sum = 0;
    for (int64_t row = 0; row < scores.rows.rows(); ++row) {
      for (int64_t i = 0; i < classes; ++i) logits[i] = scores.rows[row][i] / temperature;
      sum += task.loss(logits, split.classes_of(scores.examples[row]));
    }
    return sum;
  };
  double low = -std::log(kLargestFactor), high = std::log(kLargestFactor);
  while (high - low > kTolerance) {
    const double reach = (high - low) / std::numbers::phi;
    if (loss_at(high - reach) < loss_at(low + reach)) {
      high = low + reach;
    } else {
      low = high - reach;
    }
  }
  return std::exp((low + high) / 2);
}

}  // namespace resnet
