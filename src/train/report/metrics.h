#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <optional>
#include <span>
#include <utility>
#include <vector>

namespace resnet {

struct ClassScore {
  int64_t examples = 0;   ///< that carry this label
  int64_t predicted = 0;  ///< examples whose top class is this one
  int64_t correct = 0;

  /// Empty where there is nothing to divide by.
  std::optional<double> precision() const;
  std::optional<double> recall() const;
};

/// The examples whose top probability falls in one of equal parts of 0 to 1.
struct ConfidenceBin {
  int64_t examples = 0;
  int64_t correct = 0;
  double confidence_sum = 0;
};

struct Mistake {
  int64_t example = 0;  ///< as given to `MetricsAccumulator::add`
  int label = 0;
  int predicted = 0;
  double confidence = 0;  ///< the probability of `predicted`
  double margin = 0;      ///< its logit less the label's, which still orders where probabilities round to 1
};

/// The scores of one evaluation. Shares are fractions, and are 0 if there were no examples.
struct Metrics {
  static constexpr size_t kConfidenceBins = 15;
  static constexpr size_t kMistakesKept = 48;
  /// Every cell of up to 1,024 classes. Past it, cells not yet seen go uncounted in `confusion` alone.
  static constexpr size_t kConfusionCellsKept = size_t{1} << 20;

  int64_t examples = 0;
  /// Examples with a NaN or infinite logit. Each is a miss with no predicted class, and makes `loss` NaN.
  int64_t non_finite = 0;
  double top1 = 0;
  double top5 = 0;
  double loss = 0;  ///< mean cross-entropy, with no smoothing or weight decay
  /// Wilson's 95% interval for `top1`.
  double top1_low = 0, top1_high = 0;
  double balanced_accuracy = 0;  ///< mean recall of the classes that have examples
  double majority_share = 0;     ///< the top-1 of always answering the commonest label
  double calibration_error = 0;  ///< mean gap between confidence and accuracy over `confidence_bins`

  std::vector<ClassScore> classes;
  std::array<ConfidenceBin, kConfidenceBins> confidence_bins;
  /// Counts by (label, predicted), without the empty cells.
  std::map<std::pair<int, int>, int64_t> confusion;
  std::vector<Mistake> mistakes;  ///< most confident first
};

/// Scores examples one by one, in memory that does not grow with their number.
class MetricsAccumulator {
 public:
  explicit MetricsAccumulator(int classes);

  /// `example` is the caller's way to find the image again. Equal logits rank by lower class index.
  /// Throws Error unless there is a logit for each class and `label` is one of them.
  void add(std::span<const float> logits, int label, int64_t example);

  Metrics result() const;

 private:
  void keep_if_confident(const Mistake& mistake);

  Metrics counts_;
  int64_t top5_hits_ = 0;
  double loss_sum_ = 0;
};

}  // namespace resnet
