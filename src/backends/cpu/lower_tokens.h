#pragma once

#include "backends/cpu/values.h"

namespace resnet::cpu {

/// Lowers layer norm, attention, their gradients, and stacks of matrix products. False for any other node.
bool lower_token_layer(const Graph& graph, const Node& node, Plan& plan, Values& values);

}  // namespace resnet::cpu
