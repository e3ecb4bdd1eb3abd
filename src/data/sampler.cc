#include "data/sampler.h"

#include <algorithm>
#include <bit>

#include "core/random.h"

namespace resnet {

// A Feistel network permutes the numbers below a power of four. Applying it again to whatever lands past
// `count` leaves a permutation of the numbers below `count` (Black and Rogaway 2002).
int64_t shuffled_index(int64_t count, uint64_t seed, int64_t position) {
  constexpr int kRounds = 8;
  constexpr int kLeastHalfBits = 4;  // narrower halves reach too few of the permutations
  const uint64_t key = Random({hash_name("shuffle"), seed, static_cast<uint64_t>(position / count)}).bits();
  const int half_bits =
      std::max(kLeastHalfBits, static_cast<int>(std::bit_width(static_cast<uint64_t>(count - 1)) + 1) / 2);
  const uint64_t mask = (uint64_t{1} << half_bits) - 1;
  uint64_t index = position % count;
  do {
    for (uint64_t round = 0; round < kRounds; ++round) {
      const uint64_t low = index & mask;
      index = low << half_bits | ((index >> half_bits ^ mix_bits(key + (low * kRounds + round))) & mask);
    }
  } while (index >= static_cast<uint64_t>(count));
  return static_cast<int64_t>(index);
}

}  // namespace resnet
