#include "label/selection.h"

#include <algorithm>

#include "core/random.h"

namespace resnet::label {
namespace {

/// k-means on rows of length 1, where the nearest is that of the highest cosine. A member weighs the less,
/// the larger its margin, if there are any.
class Clusters {
 public:
  Clusters(const Matrix& features, const Images& members, int64_t count, std::span<const float> margins = {})
      : features_(features),
        members_(members),
        margins_(margins),
        centres_(count, features.columns(), "the centres") {
    constexpr int kSteps = 8;
    seed();
    for (int step = 0; step < kSteps; ++step) move_centres();
  }

  Images nearest_members() const {
    Images rest = members_, nearest;
    for (int64_t cluster = 0; cluster < centres_.rows(); ++cluster) {
      const auto best =
          std::ranges::max_element(rest, {}, [&](int64_t image) { return cosine(image, cluster); });
      nearest.push_back(*best);
      rest.erase(best);
    }
    return nearest;
  }

 private:
  float cosine(int64_t image, int64_t cluster) const { return dot(features_[image], centres_[cluster]); }

  float weight(int64_t image) const {
    constexpr float kLeastWeight = 1e-6F;
    return margins_.empty() ? 1 : std::max(kLeastWeight, 1 - margins_[image]);
  }

  // As in k-means++, a member is drawn by its squared distance from the centres so far.
  void seed() {
    Random random({hash_name("clusters")});
    std::vector<double> distances(members_.size(), 2), sums(members_.size());
    for (int64_t cluster = 0; cluster < centres_.rows(); ++cluster) {
      double sum = 0;
      for (size_t i = 0; i < members_.size(); ++i) sums[i] = sum += distances[i] * weight(members_[i]);
      const auto drawn = std::ranges::lower_bound(sums, random.uniform() * sums.back());
      std::ranges::copy(features_[members_[drawn - sums.begin()]], centres_[cluster].begin());
      for (size_t i = 0; i < members_.size(); ++i)
        distances[i] = std::clamp(1.0 - cosine(members_[i], cluster), 0.0, distances[i]);
    }
  }

  void move_centres() {
    Matrix sums(centres_.rows(), centres_.columns(), "the centres");
    std::vector<float> cosines(centres_.rows());
    for (const int64_t image : members_) {
      for (int64_t cluster = 0; cluster < centres_.rows(); ++cluster)
        cosines[cluster] = cosine(image, cluster);
      add_scaled(sums[std::ranges::max_element(cosines) - cosines.begin()], weight(image), features_[image]);
    }
    for (int64_t cluster = 0; cluster < sums.rows(); ++cluster) scale_to_unit_length(sums[cluster]);
    centres_ = std::move(sums);
  }

  const Matrix& features_;
  const Images& members_;
  std::span<const float> margins_;
  Matrix centres_;
};

Images lowest(Images candidates, std::span<const float> values, int64_t count) {
  const auto end = candidates.begin() + std::min(count, std::ssize(candidates));
  std::ranges::partial_sort(candidates, end, {},
                            [&](int64_t image) { return std::pair(values[image], image); });
  candidates.erase(end, candidates.end());
  return candidates;
}

}  // namespace

Images cluster_centres(const Matrix& features, Images candidates, int64_t count) {
  constexpr int64_t kFewestClustered = 2000, kForEachCluster = 5;
  if (std::ssize(candidates) <= count) return candidates;
  candidates.resize(std::min(std::ssize(candidates), std::max(kFewestClustered, kForEachCluster * count)));
  return Clusters(features, candidates, count).nearest_members();
}

Images least_sure(const Matrix& features, Images candidates, std::span<const float> margins, int64_t count) {
  constexpr int64_t kShortlistedForEach = 10;
  if (std::ssize(candidates) <= count) return candidates;
  const Images shortlist = lowest(std::move(candidates), margins, kShortlistedForEach * count);
  return Clusters(features, shortlist, count, margins).nearest_members();
}

Images most_like(const Matrix& features, Images candidates, int64_t image, int64_t count) {
  std::vector<float> distances(features.rows());
  for (const int64_t other : candidates) distances[other] = 1 - dot(features[other], features[image]);
  return lowest(std::move(candidates), distances, count);
}

}  // namespace resnet::label
