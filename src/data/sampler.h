#pragma once

#include <cstdint>

namespace resnet {

/// The example at `position` in an endless series of shuffles of `count` examples. Needs no memory and no
/// earlier position. Stable for good: stored runs resume by it.
int64_t shuffled_index(int64_t count, uint64_t seed, int64_t position);

}  // namespace resnet
