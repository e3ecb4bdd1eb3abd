#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include "resnet/observer.h"

namespace resnet {

/// The examples whose top probability falls in one of equal parts of 0 to 1.
struct ConfidenceBin {
  int64_t examples = 0;
  int64_t correct = 0;
  double confidence_sum = 0;
};

struct Mistake {
  int64_t example = 0;  ///< its index in the split
  int label = 0;
  int predicted = 0;
  double confidence = 0;  ///< the probability of `predicted`
  double margin = 0;      ///< its logit less the label's, which still orders where probabilities round to 1
};

/// An evaluation, with the details that the report draws. A task leaves empty what means nothing for it.
struct Metrics : Evaluation {
  static constexpr size_t kConfidenceBins = 15;
  static constexpr size_t kMistakesKept = 48;
  /// Every cell of up to 1,024 classes. Past it, cells not yet seen go uncounted in `confusion` alone.
  static constexpr size_t kConfusionCellsKept = size_t{1} << 20;

  std::array<ConfidenceBin, kConfidenceBins> confidence_bins;
  /// Counts by (label, predicted), without the empty cells.
  std::map<std::pair<int, int>, int64_t> confusion;
  std::vector<Mistake> mistakes;  ///< most confident first
};

}  // namespace resnet
