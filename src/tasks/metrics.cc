#include "tasks/metrics.h"

#include <algorithm>
#include <cmath>
#include <tuple>

namespace resnet {

void Metrics::count_confidence(double confidence, bool correct) {
  const auto part = static_cast<size_t>(confidence * kConfidenceBins);
  ConfidenceBin& bin = confidence_bins[std::min(part, kConfidenceBins - 1)];
  ++bin.examples;
  bin.correct += correct;
  bin.confidence_sum += confidence;
}

void Metrics::offer(const Mistake& mistake) {
  const auto order = [](const Mistake& m) { return std::tuple(-m.confidence, -m.margin, m.example); };
  mistakes.insert(std::ranges::upper_bound(mistakes, order(mistake), {}, order), mistake);
  if (mistakes.size() > kMistakesKept) mistakes.pop_back();
}

std::pair<double, double> wilson_interval(int64_t part, int64_t whole) {
  constexpr double kZ = 1.959963984540054;  // 95% of a normal distribution lies within this many deviations
  const double share = fraction(part, whole);
  const auto count = static_cast<double>(whole);
  const double pull = kZ * kZ / count;
  const double centre = (share + pull / 2) / (1 + pull);
  const double radius = kZ * std::sqrt((share * (1 - share) + pull / 4) / count) / (1 + pull);
  return {std::clamp(centre - radius, 0.0, share), std::clamp(centre + radius, share, 1.0)};
}

}  // namespace resnet
