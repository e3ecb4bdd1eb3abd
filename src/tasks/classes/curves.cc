#include "tasks/classes/curves.h"

#include <algorithm>
#include <functional>
#include <limits>

#include "tasks/metrics.h"

namespace resnet {
namespace {

/// Examples that a curve passes in one straight line.
struct Stretch {
  float lowest = std::numeric_limits<float>::infinity();
  int64_t positives = 0, negatives = 0;
};

/// From the top: the negatives above the highest positive, the examples equal to it, the negatives between it
/// and the next, and so on. Only the positives are sorted, which among many classes are few.
std::vector<Stretch> stretches_of(const std::vector<float>& positives, const std::vector<float>& negatives) {
  std::vector<float> levels = positives;
  std::ranges::sort(levels, std::greater());
  levels.erase(std::ranges::unique(levels).begin(), levels.end());

  std::vector<Stretch> stretches(2 * levels.size() + 1);
  const auto stretch_with = [&](float probability) -> Stretch& {
    const auto level = std::ranges::lower_bound(levels, probability, std::greater());
    const bool is_tied = level != levels.end() && *level == probability;
    Stretch& stretch = stretches[2 * (level - levels.begin()) + (is_tied ? 1 : 0)];
    stretch.lowest = std::min(stretch.lowest, probability);
    return stretch;
  };
  for (const float probability : positives) ++stretch_with(probability).positives;
  for (const float probability : negatives) ++stretch_with(probability).negatives;
  std::erase_if(stretches, [](const Stretch& stretch) { return stretch.positives + stretch.negatives == 0; });
  return stretches;
}

void trace_curve(const std::vector<float>& positives, const std::vector<float>& negatives,
                 ClassScore& score) {
  int64_t true_positives = 0, false_positives = 0;
  double roc_auc = 0, average_precision = 0;
  OperatingPoint last;
  for (const Stretch& stretch : stretches_of(positives, negatives)) {
    true_positives += stretch.positives;
    false_positives += stretch.negatives;
    const OperatingPoint point = {.threshold = stretch.lowest,
                                  .recall = fraction(true_positives, std::ssize(positives)),
                                  .precision = fraction(true_positives, true_positives + false_positives),
                                  .false_positive_rate = fraction(false_positives, std::ssize(negatives))};
    roc_auc += (point.false_positive_rate - last.false_positive_rate) * (point.recall + last.recall) / 2;
    average_precision += (point.recall - last.recall) * point.precision;
    score.curve.push_back(point);
    last = point;
  }
  score.average_precision = average_precision;
  if (!negatives.empty()) score.roc_auc = roc_auc;
}

std::optional<double> mean_over(const std::vector<ClassScore>& classes,
                                std::optional<double> ClassScore::* area) {
  double sum = 0;
  int count = 0;
  for (const ClassScore& score : classes) {
    sum += (score.*area).value_or(0);
    count += (score.*area).has_value();
  }
  return count > 0 ? std::optional(sum / count) : std::nullopt;
}

}  // namespace

void CurveAccumulator::add(std::span<const float> probabilities, std::span<const int32_t> labels) {
  count_ += std::ssize(probabilities);
  if (count_ > kMostProbabilities) give_up();
  for (int32_t index = 0; index < std::ssize(classes_); ++index) {
    Probabilities& own = classes_[index];
    (std::ranges::binary_search(labels, index) ? own.of_positives : own.of_negatives)
        .push_back(probabilities[index]);
  }
}

void CurveAccumulator::fill_in(Evaluation& evaluation) const {
  for (size_t index = 0; index < classes_.size(); ++index) {
    const auto& [positives, negatives] = classes_[index];
    if (!positives.empty()) trace_curve(positives, negatives, evaluation.classes.at(index));
  }
  evaluation.roc_auc = mean_over(evaluation.classes, &ClassScore::roc_auc);
  evaluation.mean_average_precision = mean_over(evaluation.classes, &ClassScore::average_precision);
}

}  // namespace resnet
