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

/// With several labels, it is an image's worst: one that was missed has no `predicted`, and one that was
/// wrongly given has no `label`. Where answers are numbers, `confidence` is the size of the miss.
struct Mistake {
  static constexpr int kNone = -1;

  int64_t example = 0;  ///< its index in the split
  int label = 0;
  int predicted = 0;
  double confidence = 0;  ///< the probability of `predicted`
  double margin = 0;      ///< its logit less the label's, which still orders where probabilities round to 1
  std::string answer;     ///< for people, if it is no class
};

/// One column's numbers, for the examples that have one.
struct NumberPairs {
  std::vector<double> truths, answers;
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
  std::vector<Mistake> mistakes;   ///< most confident first
  std::vector<NumberPairs> pairs;  ///< for each of `columns`

  void count_confidence(double confidence, bool correct);
  /// Keeps it if it is among the most confident.
  void offer(const Mistake& mistake);
};

/// Wilson's 95% interval for the share `part / whole`. `whole` is above 0.
std::pair<double, double> wilson_interval(int64_t part, int64_t whole);

inline double fraction(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

}  // namespace resnet
