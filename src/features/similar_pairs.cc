// Charikar's search (2002). A row's sketch tells on which side of some random planes it lies, and two rows
// are on different sides with a chance of their angle over pi. Each round sorts the rows by a few of those
// bits, which brings similar ones together, and compares only rows that have come close.
#include "features/similar_pairs.h"

#include <algorithm>
#include <bitset>
#include <cmath>
#include <mutex>
#include <numbers>
#include <numeric>
#include <optional>
#include <tuple>

#include "core/random.h"
#include "core/shuffle.h"

namespace resnet {
namespace {

constexpr int kSketchBits = 256;
constexpr int kKeyBits = 24;  // enough to tell millions of rows apart
constexpr int kRounds = 128;
constexpr int64_t kWindow = 32;  // rows after it that each is compared with, in a round

using Sketch = std::bitset<kSketchBits>;

std::vector<Sketch> sketches_of(const Matrix& rows, ThreadPool& pool) {
  Matrix planes(kSketchBits, rows.columns(), "the random planes");
  Random random({hash_name("planes")});
  for (int bit = 0; bit < kSketchBits; ++bit) {
    for (float& value : planes[bit]) value = static_cast<float>(random.normal());
  }
  std::vector<Sketch> sketches(rows.rows());
  pool.for_each(rows.rows(), [&](int64_t row, int /*thread*/) {
    for (int bit = 0; bit < kSketchBits; ++bit) sketches[row][bit] = dot(rows[row], planes[bit]) > 0;
  });
  return sketches;
}

/// Sketches that differ in more bits than this are nearly never of rows with that cosine.
size_t most_different_bits(float cosine) {
  constexpr double kDeviations = 3;
  const double chance = std::acos(cosine) / std::numbers::pi;
  return static_cast<size_t>(kSketchBits * chance +
                             kDeviations * std::sqrt(kSketchBits * chance * (1 - chance)));
}

std::vector<int64_t> order_in_round(const std::vector<Sketch>& sketches, int64_t round) {
  std::vector<int64_t> bits(kSketchBits);
  std::iota(bits.begin(), bits.end(), 0);
  Random random({hash_name("round"), static_cast<uint64_t>(round)});
  shuffle(bits, random);
  std::vector<std::pair<uint32_t, int64_t>> keyed(sketches.size());
  for (int64_t row = 0; row < std::ssize(sketches); ++row) {
    uint32_t key = 0;
    for (int i = 0; i < kKeyBits; ++i) key = 2 * key + (sketches[row][bits[i]] ? 1 : 0);
    keyed[row] = {key, row};
  }
  std::ranges::sort(keyed);
  std::vector<int64_t> order(keyed.size());
  std::ranges::transform(keyed, order.begin(), &std::pair<uint32_t, int64_t>::second);
  return order;
}

/// For each row, the best so far in its own group and in the others. Safe from several threads.
class NearestRows {
 public:
  explicit NearestRows(std::span<const int> groups) : groups_(groups), nearest_(2 * groups.size()) {}

  void offer(const SimilarPair& pair) {
    const std::scoped_lock lock(mutex_);
    for (const int64_t row : {pair.first, pair.second}) {
      std::optional<SimilarPair>& best = nearest_[2 * row + (crosses(pair) ? 1 : 0)];
      if (!best || rank_of(pair) < rank_of(*best)) best = pair;
    }
  }

  std::vector<SimilarPair> pairs() const {
    std::vector<SimilarPair> pairs;
    for (const std::optional<SimilarPair>& pair : nearest_) {
      if (pair) pairs.push_back(*pair);
    }
    const auto rank = [this](const SimilarPair& pair) { return rank_of(pair); };
    std::ranges::sort(pairs, {}, rank);
    pairs.erase(std::ranges::unique(pairs, {}, rank).begin(), pairs.end());
    return pairs;
  }

 private:
  bool crosses(const SimilarPair& pair) const { return groups_[pair.first] != groups_[pair.second]; }
  std::tuple<bool, float, int64_t, int64_t> rank_of(const SimilarPair& pair) const {
    return {!crosses(pair), -pair.cosine, pair.first, pair.second};
  }

  std::span<const int> groups_;
  std::vector<std::optional<SimilarPair>> nearest_;
  std::mutex mutex_;
};

}  // namespace

std::vector<SimilarPair> similar_pairs(const Matrix& rows, std::span<const int> groups, float least_cosine,
                                       ThreadPool& pool) {
  const std::vector<Sketch> sketches = sketches_of(rows, pool);
  const size_t most_different = most_different_bits(least_cosine);
  NearestRows nearest(groups);
  pool.for_each(kRounds, [&](int64_t round, int /*thread*/) {
    const std::vector<int64_t> order = order_in_round(sketches, round);
    for (int64_t i = 0; i < rows.rows(); ++i) {
      for (int64_t j = i + 1; j <= std::min(i + kWindow, rows.rows() - 1); ++j) {
        const auto [first, second] = std::minmax(order[i], order[j]);
        if ((sketches[first] ^ sketches[second]).count() > most_different) continue;
        const float cosine = dot(rows[first], rows[second]);
        if (cosine >= least_cosine) nearest.offer({first, second, cosine});
      }
    }
  });
  return nearest.pairs();
}

}  // namespace resnet
