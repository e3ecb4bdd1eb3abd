#include "data/loader/sampler.h"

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

int64_t windowed_index(int64_t count, int64_t window, uint64_t seed, int64_t position) {
  constexpr int64_t kStretches = 64;
  if (window == 0 || window >= count) return shuffled_index(count, seed, position);
  const int64_t stretch = std::max<int64_t>(window / kStretches, 1);
  window -= window % stretch;
  const int64_t epoch = position / count, first = position % count / window * window;
  const uint64_t key = Random({seed, static_cast<uint64_t>(epoch), static_cast<uint64_t>(first)}).bits();
  const int64_t slot = first + shuffled_index(std::min(window, count - first), key, position % count - first);
  // What is left after the last whole stretch stays in the last window.
  const int64_t stretches = count / stretch;
  if (slot / stretch == stretches) return slot;
  return shuffled_index(stretches, seed, epoch * stretches + slot / stretch) * stretch + slot % stretch;
}

}  // namespace resnet
