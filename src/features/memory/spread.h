#pragma once

#include <cstdint>
#include <span>
#include <vector>

#include "core/function_ref.h"

namespace resnet {

using Rows = std::vector<std::span<const float>>;

/// Up to `count` of `directions`, which have length 1. Each is the one that is farthest from all before it,
/// so no direction is left far from the sample. It ends early once the rest are repeats. `poll` is called
/// often.
Rows spread_sample(const Rows& directions, int64_t count, FunctionRef<void()> poll);

}  // namespace resnet
