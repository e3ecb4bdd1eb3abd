#pragma once

#include <vector>

#include "backends/cpu/element.h"
#include "graph/graph.h"

namespace resnet::cpu {

/// Where a graph's bfloat16 is rounded. Kernels convert as they load and store, so the casts that mixed
/// precision puts around its operators need no pass, and the graph fuses as it does in float32.
class HalfValues {
 public:
  explicit HalfValues(const Graph& graph);

  /// True for a BF16 value that only operators of mixed precision read. They may be given more digits.
  bool may_stay_unrounded(ValueId id) const;

  /// BF16 for a tensor of images or tokens that is of that type, or that is only ever cast to it. Where the
  /// graph has that type, also for what an int8 convolution gives, whose own error is larger. Matrices and
  /// vectors, the logits among them, are too small to be worth their rounding.
  Element element_of(ValueId id) const;

 private:
  const Graph& graph_;
  // By value. An output or an update counts as a reader of another kind.
  std::vector<bool> only_for_mixed_precision_, only_for_casts_to_bf16_;
  bool has_casts_to_bf16_ = false;
};

}  // namespace resnet::cpu
