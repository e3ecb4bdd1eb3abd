#include "backends/cpu/peaks.h"

#include <algorithm>
#include <chrono>

#include "backends/cpu/simd/arrays.h"
#include "backends/cpu/simd/products/instructions.h"
#include "backends/cpu/storage.h"

namespace resnet::cpu {
namespace {

// `work(thread)` returns how much it did.
template <class Work>
double best_rate(ThreadPool& pool, const Work& work) {
  double best = 0;
  for (int attempt = 0; attempt < 5; ++attempt) {
    std::atomic<double> done = 0;
    const auto start = std::chrono::steady_clock::now();
    pool.for_each(pool.size(), [&](int64_t task, int) { done += work(task); });
    best = std::max(best,
                    done / std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count());
  }
  return best;
}

}  // namespace

DevicePeaks measure_peaks(ThreadPool& pool) {
  constexpr int64_t kFloats = int64_t{64} << 20;  // well past most last-level caches
  const Storage storage(kFloats * kFloatBytes);
  float* memory = storage.at(0);
  const auto share = [&](int64_t task) { return Range{0, kFloats}.piece(task, pool.size(), kBlock); };
  pool.for_each(pool.size(), [&](int64_t task, int) {
    std::fill_n(memory + share(task).begin, share(task).size(), 1.0F);
  });
  const auto read = [&](int64_t task) {
    sum_of(memory + share(task).begin, share(task).size());
    return static_cast<double>(share(task).size() * sizeof(float));
  };
  return {best_rate(pool, [](int64_t) { return run_peak_arithmetic(10'000'000); }), best_rate(pool, read)};
}

}  // namespace resnet::cpu
