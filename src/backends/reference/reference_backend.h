#pragma once

#include <memory>

#include "graph/backend.h"

namespace resnet {

/// The tests' oracle: plain loops in double, with each result rounded to its node's type. Slow.
/// Replicas advance together, node by node.
std::unique_ptr<Backend> make_reference_backend(int replicas = 1);

}  // namespace resnet
