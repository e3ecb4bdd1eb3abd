#pragma once

#include <vector>

#include "graph/graph.h"

namespace resnet {

/// Adds the nodes that compute the derivative of the scalar `loss` by each of `wrt`, and returns their values
/// in that order. One that `loss` does not depend on gets zeros. Nothing is added for paths that lead to none
/// of `wrt`. An operator with no rule of its own is differentiated through its decomposition. Throws Error
/// on one that has neither, which only gradient operators are.
std::vector<Value> gradients(Value loss, const std::vector<Value>& wrt);

}  // namespace resnet
