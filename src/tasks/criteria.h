#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resnet/observer.h"

namespace resnet {

/// A score by which one checkpoint is better than another.
struct Criterion {
  std::string_view name;   ///< as --best_metric takes it
  std::string_view label;  ///< for people
  /// Nothing if the examples do not allow it.
  std::optional<double> (*of)(const Evaluation& evaluation);
  bool is_loss = false;  ///< else it is a share, and higher is better

  bool prefers(double score, double other) const { return is_loss ? score < other : score > other; }
  /// Such as "top-1 76.50%".
  std::string describe(double score) const;
};

/// Throws UsageError.
const Criterion& criterion_named(std::string_view name);
std::vector<std::string> criterion_names();

}  // namespace resnet
