#pragma once

#include <vector>

#include "resnet/tensor.h"

namespace resnet {

/// The loader never touches a batch again while any copy of its tensors lives.
struct Batch {
  Tensor images;   ///< [N, H, W, C] of the preprocessing's type, from 0 to 255: not yet normalised
  Tensor labels;   ///< I32 [N]; 0 where the weight is
  Tensor weights;  ///< F32 [N]: 1, or the label's share of a mixed image; 0 for padding and for a skipped
                   ///< example
  std::vector<int64_t> indices;  ///< each row's example in the split; -1 for those last two
  /// Of the example that each row was mixed with. Empty unless mixing is on.
  Tensor other_labels, other_weights;
};

}  // namespace resnet
