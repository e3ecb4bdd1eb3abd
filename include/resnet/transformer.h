#pragma once

#include "resnet/scope.h"

/// The parts of a transformer.
namespace resnet {

/// Self-attention among all the positions of each example: [N, ..., 3 * D] to [N, ..., D]. The last axis
/// holds the queries, then the keys, then the values, each cut into `heads`. Scores are divided by the root
/// of a head's size.
Value attention(Value qkv, int heads);

/// Normalises the last axis by its own mean and variance.
Value layer_norm(Value x, Value gamma, Value beta, double epsilon);

struct LayerNormLayer {
  double epsilon = 1e-6;
};
/// The same as a layer. Variables: "gamma" and "beta".
Value layer_norm(const Scope& scope, Value x, const LayerNormLayer& layer = {});

}  // namespace resnet
