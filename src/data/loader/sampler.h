#pragma once

#include <cstdint>

namespace resnet {

/// The example at `position` in an endless series of shuffles of `count` examples. Needs no memory and no
/// earlier position. Stable for good: stored runs resume by it.
int64_t shuffled_index(int64_t count, uint64_t seed, int64_t position);

/// The same, for data that is costly to read at random: an epoch goes through windows of about `window`
/// examples, each a shuffle of some 64 stretches of the data. A window of 0, or of all, gives
/// `shuffled_index`.
int64_t windowed_index(int64_t count, int64_t window, uint64_t seed, int64_t position);

}  // namespace resnet
