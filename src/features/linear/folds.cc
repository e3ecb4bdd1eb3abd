#include "features/linear/folds.h"

#include <algorithm>
#include <array>
#include <map>
#include <numeric>
#include <ranges>
#include <unordered_map>

#include "core/random.h"
#include "core/shape.h"
#include "features/similar_pairs.h"
#include "features/whitening.h"

namespace resnet {
namespace {

using Places = std::vector<int64_t>;

/// The examples of each class, in an order that is random and yet goes by their content. One with several
/// classes is under its rarest, and one with none under -1.
std::map<int32_t, Places> by_class(const DataSplit& examples) {
  std::unordered_map<int32_t, int64_t> counts;
  for (int64_t example = 0; example < examples.size(); ++example) {
    for (const int32_t label : examples.classes_of(example)) ++counts[label];
  }
  Places order(examples.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::stable_sort(order, {}, [&](int64_t example) {
    return mix_bits(hash_name("folds") + (examples.keys.empty() ? example : examples.keys[example]));
  });
  std::map<int32_t, Places> members;
  for (const int64_t example : order) {
    const std::span<const int32_t> own = examples.classes_of(example);
    const auto count_of = [&](int32_t label) { return counts[label]; };
    members[own.empty() ? -1 : std::ranges::min(own, {}, count_of)].push_back(example);
  }
  return members;
}

/// Sets of examples that must share a fold.
class Clusters {
 public:
  explicit Clusters(int64_t examples) : parents_(examples), sizes_(examples, 1) {
    std::iota(parents_.begin(), parents_.end(), 0);
  }

  int of(int64_t example) const {
    auto root = static_cast<int>(example);
    while (parents_[root] != root) root = parents_[root];
    return root;
  }
  int64_t size_of(int64_t example) const { return sizes_[of(example)]; }

  void join(int64_t first, int64_t second) {
    int larger = of(first), smaller = of(second);
    if (larger == smaller) return;
    if (sizes_[larger] < sizes_[smaller]) std::swap(larger, smaller);
    parents_[smaller] = larger;
    sizes_[larger] += sizes_[smaller];
  }

 private:
  std::vector<int> parents_;
  std::vector<int64_t> sizes_;
};

void join_equal(const std::vector<uint64_t>& keys, Clusters& clusters) {
  std::unordered_map<uint64_t, int64_t> first_with;
  for (int64_t example = 0; example < std::ssize(keys); ++example) {
    if (keys[example] != 0)
      clusters.join(first_with.try_emplace(keys[example], example).first->second, example);
  }
}

// Each round joins a cluster to its nearest, so a burst of photos takes a few.
void join_near_duplicates(Matrix features, const std::map<int32_t, Places>& classes, int threads,
                          Clusters& clusters) {
  constexpr int kMostRounds = 5;
  // Where a whole class looks alike, it must still be in several folds, or no classifier could learn it.
  constexpr int64_t kFewestClustersInClass = 3;
  std::vector<int64_t> largest(features.rows());
  for (const Places& members : classes | std::views::values) {
    for (const int64_t example : members)
      largest[example] = ceil_div(std::ssize(members), kFewestClustersInClass);
  }
  ThreadPool pool(threads);
  centre_rows(features);
  whiten(features, pool);
  std::vector<int> sides(features.rows());
  bool has_joined = true;
  for (int round = 0; round < kMostRounds && std::exchange(has_joined, false); ++round) {
    for (int64_t row = 0; row < features.rows(); ++row) sides[row] = clusters.of(row);
    for (const auto& [first, second, cosine] :
         similar_pairs(features, sides, kCosineOfNearDuplicates, pool)) {
      const int64_t size = clusters.size_of(first) + clusters.size_of(second);
      if (clusters.of(first) == clusters.of(second) || size > std::min(largest[first], largest[second]))
        continue;
      clusters.join(first, second);
      has_joined = true;
    }
  }
}

}  // namespace

std::vector<int> assign_folds(const DataSplit& examples, Matrix features, int threads) {
  std::map<int32_t, Places> classes = by_class(examples);
  Clusters clusters(examples.size());
  join_equal(examples.keys, clusters);
  join_equal(examples.groups, clusters);
  if (features.rows() > 0) join_near_duplicates(std::move(features), classes, threads, clusters);

  std::vector<int> folds(examples.size());
  std::unordered_map<int, int> fold_of_cluster;
  std::array<int64_t, kFolds> sizes = {};
  for (Places& members : classes | std::views::values) {
    // Small clusters come last, and even the folds out.
    std::ranges::stable_sort(members, std::greater(),
                             [&](int64_t example) { return clusters.size_of(example); });
    std::array<int64_t, kFolds> of_class = {};
    const auto fullness = [&](int fold) { return std::pair(of_class.at(fold), sizes.at(fold)); };
    for (const int64_t example : members) {
      const int emptiest = std::ranges::min(std::views::iota(0, kFolds), {}, fullness);
      const int fold = folds[example] =
          fold_of_cluster.try_emplace(clusters.of(example), emptiest).first->second;
      ++of_class.at(fold);
      ++sizes.at(fold);
    }
  }
  return folds;
}

std::vector<int64_t> steady_sample(const DataSplit& examples, int64_t most_examples, int64_t most_classes) {
  std::vector<int32_t> labels;
  const std::map<int32_t, Places> members = by_class(examples);
  std::ranges::copy(members | std::views::keys, std::back_inserter(labels));
  if (examples.targets.kind() == TargetKind::Class && std::ssize(labels) > most_classes) {
    std::ranges::sort(labels, {}, [](int32_t label) { return mix_bits(label); });
    labels.resize(most_classes);
  }
  int64_t total = 0;
  for (const int32_t label : labels) total += std::ssize(members.at(label));
  Places sample;
  for (const int32_t label : labels) {
    const Places& own = members.at(label);
    const int64_t share = std::max<int64_t>(kFolds, ceil_div(std::ssize(own) * most_examples, total));
    std::ranges::copy(own | std::views::take(share), std::back_inserter(sample));
  }
  std::ranges::sort(sample);
  return sample;
}

}  // namespace resnet
