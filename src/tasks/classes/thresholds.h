#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "core/function_ref.h"
#include "data/split.h"
#include "resnet/calibration.h"

namespace resnet {

/// The least recall and precision that a class must have. Each is above 0 and below 1.
struct Goal {
  std::optional<double> recall, precision;
};

/// By the class's index. Earlier classes have the first claim on an image.
using Goals = std::vector<std::pair<int, Goal>>;

/// What thresholds are fitted to.
struct ScoredExamples {
  const DataSplit& split;
  const std::vector<std::string>& class_names;
  FunctionRef<std::vector<float>(int64_t example)> probabilities;
};

/// Whether an image that meets one class's threshold can still meet another's.
enum class Claims { Exclusive, Independent };

/// `fit_threshold` for each goal in turn.
Thresholds fit_thresholds(const Goals& goals, const ScoredExamples& examples, Claims claims);

struct ThresholdCandidate {
  float probability = 0;
  bool is_positive = false;
};

/// The fewest examples of a class that can show a recall or precision of `share`.
int64_t examples_needed(double share);

/// Of the thresholds that meet `goal`, the one with the highest F1. `positives` counts the class's examples,
/// of which some may be no `candidates`. Throws an Error about `class_name` if they are too few to tell, or
/// if no threshold will do.
///
/// A threshold must meet the goal even with one more mistake. For recall that is split conformal prediction,
/// so it is met on average over new images too.
float fit_threshold(std::vector<ThresholdCandidate> candidates, int64_t positives, const Goal& goal,
                    const std::string& class_name);

/// The value below which `share` of `values` lie, or just under that share. Throws Error if they are too few.
float fit_lower_limit(std::vector<float> values, double share);

}  // namespace resnet
