#pragma once

#include <span>

#include "checkpoint/readout.h"
#include "data/split.h"
#include "resnet/ops.h"

/// Between a model's logits and numbers in the data's units. Standard units lie between: in those, the
/// training numbers have a mean of 0 and a deviation of 1.
namespace resnet {

/// With logits in standard units, a wide last layer diverges at the rates that suit the rest. Stored models
/// depend on this.
inline constexpr float kStandardUnitsInLogit = 0.1F;

/// One for each column. Throws Error if a column has nothing to learn, or float32 cannot tell its numbers
/// apart.
std::vector<NumberScale> scales_of(const DataSplit& train, const std::vector<std::string>& columns);

struct NumberEstimate {
  float value = 0;
  float low = 0, high = 0;  ///< the same as `value` if the scale has no margin
};
NumberEstimate estimate(float logit, const NumberScale& scale);

/// The same for [batch, columns].
struct NumberEstimates {
  Value value, low, high;
};
NumberEstimates estimates(Value logits, std::span<const NumberScale> scales);

/// Numbers of [batch, columns] in standard units.
Value standardized(Value numbers, std::span<const NumberScale> scales);

/// With about three digits of the column's deviation.
std::string spelt(float number, const NumberScale& scale);

}  // namespace resnet
