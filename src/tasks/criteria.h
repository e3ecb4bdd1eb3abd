#pragma once

#include <optional>
#include <string>

#include "resnet/observer.h"

namespace resnet {

/// A score by which one model is better than another.
struct Criterion {
  std::string name;     ///< of the score, as --best_metric takes it
  std::string label;    ///< in a sentence, such as "top-1"
  std::string caption;  ///< over its chart; only a task's headline has one
  bool is_share = true;
  bool lower_is_better = false;
  std::string needs;  ///< of the examples, if not all allow it

  std::optional<double> of(const Evaluation& evaluation) const { return evaluation.score(name); }
  bool prefers(double score, double other) const { return lower_is_better ? score < other : score > other; }
  /// Such as "top-1 76.50%".
  std::string describe(double score) const;
};

/// `Evaluation::loss`, which every task has.
Criterion loss_criterion();

}  // namespace resnet
