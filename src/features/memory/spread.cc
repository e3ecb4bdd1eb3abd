// Gonzalez's farthest-first traversal (1985). A direction only comes nearer to the sample, so it waits in a
// queue, and is compared with the newer members only for as long as it may still be the farthest.
#include "features/memory/spread.h"

#include <algorithm>
#include <queue>

#include "core/matrix.h"

namespace resnet {
namespace {

struct Waiting {
  float nearest = -1;  ///< the highest cosine so far
  int64_t row = 0;
  size_t compared = 0;  ///< with so many of the sample

  bool operator>(const Waiting& other) const {
    return std::pair(nearest, row) > std::pair(other.nearest, other.row);
  }
};

}  // namespace

Rows spread_sample(const Rows& directions, int64_t count, FunctionRef<void()> poll) {
  constexpr float kCosineOfRepeats = 1 - 1e-5F;
  constexpr size_t kComparedAtOnce = 64;  // while the direction is in the cache
  std::priority_queue<Waiting, std::vector<Waiting>, std::greater<>> queue;
  for (int64_t row = 0; row < std::ssize(directions); ++row) queue.push({.row = row});
  Rows sample;
  while (std::ssize(sample) < count && !queue.empty() && queue.top().nearest < kCosineOfRepeats) {
    Waiting farthest = queue.top();
    queue.pop();
    if (farthest.compared == sample.size()) {
      sample.push_back(directions[farthest.row]);
      poll();
      continue;
    }
    const size_t end = std::min(sample.size(), farthest.compared + kComparedAtOnce);
    for (; farthest.compared < end; ++farthest.compared)
      farthest.nearest = std::max(farthest.nearest, dot(directions[farthest.row], sample[farthest.compared]));
    queue.push(farthest);
  }
  return sample;
}

}  // namespace resnet
