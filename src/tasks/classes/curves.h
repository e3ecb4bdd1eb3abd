#pragma once

#include <span>
#include <vector>

#include "resnet/observer.h"

namespace resnet {

/// Each class against all others: its ROC and precision-recall curves, and their areas as scikit-learn has
/// them.
class CurveAccumulator {
 public:
  /// They take four bytes each. Past this many, all are dropped and there are no curves.
  static constexpr int64_t kMostProbabilities = int64_t{1} << 26;

  explicit CurveAccumulator(int classes) : classes_(classes) {}

  /// `labels` are the example's classes, ascending.
  void add(std::span<const float> probabilities, std::span<const int32_t> labels);
  /// For an example that cannot be ranked, without which the curves would flatter the model.
  void give_up() { classes_.clear(); }

  /// Sets each class's curve and areas, and their means.
  void fill_in(Evaluation& evaluation) const;

 private:
  struct Probabilities {
    std::vector<float> of_positives, of_negatives;
  };

  std::vector<Probabilities> classes_;
  int64_t count_ = 0;
};

}  // namespace resnet
