#include "tasks/classes/thresholds.h"

#include <algorithm>
#include <cmath>
#include <functional>
#include <numeric>

#include "core/error.h"
#include "core/matrix.h"
#include "tasks/metrics.h"

namespace resnet {
namespace {

// So that 19 of 20 counts as 0.95, however that is rounded.
constexpr double kRounding = 1e-9;

/// Above `lower` and at most `upper`. Halfway, so that another device's rounding moves no example across.
float between(float lower, float upper) {
  const float middle = std::midpoint(lower, upper);
  return middle > lower ? middle : upper;
}

void require_enough(int64_t positives, const char* measure, std::optional<double> share,
                    const std::string& class_name) {
  if (!share || positives >= examples_needed(*share)) return;
  fail(
      "too few examples to tell: a {} of {} for '{}' needs at least {} validation images of it, and there "
      "are {}; add more, or ask for less",
      measure, *share, class_name, examples_needed(*share), positives);
}

}  // namespace

int64_t examples_needed(double share) {
  return static_cast<int64_t>(std::ceil(share / (1 - share) - kRounding));
}

float fit_threshold(std::vector<ThresholdCandidate> candidates, int64_t positives, const Goal& goal,
                    const std::string& class_name) {
  require_enough(positives, "recall", goal.recall, class_name);
  require_enough(positives, "precision", goal.precision, class_name);
  std::ranges::sort(candidates, std::greater(), &ThresholdCandidate::probability);

  std::optional<float> best;
  double best_f1 = -1, best_precision = 0;
  int64_t hits = 0;
  for (int64_t answered = 1; answered <= std::ssize(candidates); ++answered) {
    const float lowest = candidates[answered - 1].probability;
    hits += candidates[answered - 1].is_positive;
    const bool is_last = answered == std::ssize(candidates);
    const float next = is_last ? 0 : candidates[answered].probability;
    if (!is_last && next == lowest) continue;
    if (fraction(hits, positives + 1) + kRounding < goal.recall.value_or(0)) continue;
    const double precision = fraction(hits, answered + 1);
    best_precision = std::max(best_precision, precision);
    const double f1 = fraction(2 * hits, answered + positives);
    if (precision + kRounding < goal.precision.value_or(0) || f1 <= best_f1) continue;
    best_f1 = f1;
    best = between(next, lowest);
  }
  if (best) return *best;
  if (goal.recall && best_precision == 0)
    fail(
        "no threshold gives '{}' a recall of {}, since the classes before it take too many of its images; "
        "ask for less",
        class_name, *goal.recall);
  fail(
      "no threshold gives '{}' a precision of {}{}: these images support at most {:.3f}; ask for less, or "
      "train a better model",
      class_name, goal.precision.value_or(0), goal.recall ? " at that recall" : "", best_precision);
}

Thresholds fit_thresholds(const Goals& goals, const ScoredExamples& examples, Claims claims) {
  const DataSplit& split = examples.split;
  Matrix probabilities(split.size(), std::ssize(goals), "the probabilities");
  for (int64_t row = 0; row < split.size(); ++row) {
    const std::vector<float> all = examples.probabilities(row);
    for (size_t i = 0; i < goals.size(); ++i) probabilities[row][i] = all[goals[i].first];
  }
  const std::vector<int64_t> positives = class_counts(split, std::ssize(examples.class_names));
  std::vector<bool> claimed(split.size());
  Thresholds thresholds;
  for (size_t i = 0; i < goals.size(); ++i) {
    const auto& [index, goal] = goals[i];
    std::vector<ThresholdCandidate> candidates;
    for (int64_t row = 0; row < split.size(); ++row) {
      const bool is_positive = std::ranges::binary_search(split.classes_of(row), index);
      if (!claimed[row]) candidates.push_back({probabilities[row][i], is_positive});
    }
    const float threshold =
        fit_threshold(std::move(candidates), positives[index], goal, examples.class_names[index]);
    thresholds.push_back({index, threshold});
    if (claims == Claims::Independent) continue;
    for (int64_t row = 0; row < split.size(); ++row)
      claimed[row] = claimed[row] || probabilities[row][i] >= threshold;
  }
  return thresholds;
}

float fit_lower_limit(std::vector<float> values, double share) {
  const auto below = static_cast<size_t>(share * static_cast<double>(values.size()) + kRounding);
  if (below == 0) {
    fail(
        "too few examples to tell: a share of {} needs at least {:.0f} validation images, and there are {}; "
        "add more, or allow a larger share",
        share, std::ceil(1 / share - kRounding), values.size());
  }
  std::ranges::sort(values);
  return between(values[below - 1], values.at(below));
}

}  // namespace resnet
