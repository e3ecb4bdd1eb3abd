#pragma once

#include <optional>
#include <span>

#include "checkpoint/checkpoint.h"

namespace resnet {

/// A float variable that a file holds in one or two bytes for each value. The graph turns them back into
/// floats, which runtimes do once, as they load it.
struct StoredWeights {
  std::string name;
  Tensor scale;   ///< F32, along the last axis
  Tensor levels;  ///< U8, with 0 in the middle
  /// What those miss, in the same way and in finer steps.
  std::optional<Tensor> remainders;

  StoredWeights in_8_bits() const { return {name, scale, levels}; }
};

/// The model's float kernels and embeddings, but for those so small that they would gain little.
std::vector<StoredWeights> weights_in_16_bits(const Checkpoint& model);

Checkpoint with_stored_weights(const Checkpoint& model, std::span<const StoredWeights> weights);

}  // namespace resnet
