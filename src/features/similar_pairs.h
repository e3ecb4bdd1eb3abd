#pragma once

#include "core/matrix.h"
#include "core/thread_pool.h"

namespace resnet {

/// Between whitened features. Two shots of one scene mostly pass it, and two of one kind of thing mostly do
/// not.
inline constexpr float kCosineOfNearDuplicates = 0.55F;

struct SimilarPair {
  int64_t first = 0, second = 0;  ///< rows, the lower first
  float cosine = 0;
};

/// Each row with its nearest of the same group, and with its nearest of another, where their cosine is at
/// least `least_cosine`. Pairs across groups come first, and each kind from the most similar down. Rows have
/// length 1.
///
/// It takes time in proportion to n log n, and so may miss a pair: rarely a close one, more often one near
/// the limit among very many rows. The result does not depend on the number of threads.
std::vector<SimilarPair> similar_pairs(const Matrix& rows, std::span<const int> groups, float least_cosine,
                                       ThreadPool& pool);

}  // namespace resnet
