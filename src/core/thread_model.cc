#include "core/thread_model.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <numeric>
#include <vector>

namespace resnet {

ModelledLoop model_loop(std::span<const double> task_seconds, int threads) {
  // An assumption: 3 microseconds on 16 threads, and 4.5 on 64.
  constexpr double kHandoverForEachDoubling = 0.75e-6;
  const int64_t count = std::ssize(task_seconds);
  if (count <= 1 || threads == 1) return {std::reduce(task_seconds.begin(), task_seconds.end())};

  const auto share_begin = [&](int share) { return count * share / threads; };
  std::vector<int64_t> next(threads);
  for (int share = 0; share < threads; ++share) next[share] = share_begin(share);
  std::vector<double> busy_until(threads);
  for (int64_t claimed = 0; claimed < count; ++claimed) {
    const auto first_free = std::ranges::min_element(busy_until);
    auto share = static_cast<int>(first_free - busy_until.begin());
    while (next[share] == share_begin(share + 1)) share = (share + 1) % threads;
    *first_free += task_seconds[next[share]++];
  }
  return {std::ranges::max(busy_until), kHandoverForEachDoubling * std::log2(threads)};
}

}  // namespace resnet
