#pragma once

#include <functional>
#include <optional>
#include <vector>

#include "resnet/tensor.h"

namespace resnet {

/// The second example in a row of a mixed batch.
struct MixedIn {
  int64_t index = 0;
  double own_share = 1;  ///< how much of the image the row's own example has kept
};

/// Images, and which examples they show. It has no labels: a Task makes the targets from the indices.
/// The loader never touches a batch again while any copy of its tensor lives.
struct Batch {
  /// The index of a row that is padding, or whose example was skipped.
  static constexpr int64_t kNoExample = -1;

  Tensor images;  ///< [N, H, W, C] of the preprocessing's type, from 0 to 255: not yet normalised
  std::vector<int64_t> indices;   ///< each row's example in the split
  std::vector<MixedIn> mixed_in;  ///< for each row; empty unless mixing is on
};

/// Gives the next batch, or nothing at the end.
using BatchSource = std::function<std::optional<Batch>()>;

}  // namespace resnet
