#pragma once

#include <map>
#include <string>

#include "graph/graph.h"

/// Layer-wise decay of the learning rate: early layers hold the most general features, and change least.
/// A layer is a scope called block1, block2 and so on, or else an outermost scope such as the stem.
namespace resnet {

int layer_count(const Graph& model);

/// What multiplies each variable's rate: 1 in the last layer, and `decay` times less in each one before.
std::map<std::string, double> layer_rate_scales(const Graph& model, double decay);

}  // namespace resnet
