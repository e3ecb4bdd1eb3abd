#pragma once

#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "features/similar_pairs.h"

namespace resnet {

/// Random rows of length 1, of which each of the first `pairs` has about that `cosine` with the row half of
/// all rows further on.
inline Matrix rows_with_pairs(int64_t count, int64_t width, int64_t pairs, float cosine) {
  Matrix rows(count, width, "the rows");
  Random random({static_cast<uint64_t>(count)});
  for (int64_t row = 0; row < count; ++row) {
    for (float& value : rows[row]) value = static_cast<float>(random.normal());
    scale_to_unit_length(rows[row]);
  }
  for (int64_t row = 0; row < pairs; ++row) {
    const std::span<float> twin = rows[row + count / 2];
    for (int64_t i = 0; i < width; ++i)
      twin[i] = cosine * rows[row][i] + std::sqrt(1 - cosine * cosine) * twin[i];
    scale_to_unit_length(twin);
  }
  return rows;
}

inline int64_t count_planted(const std::vector<SimilarPair>& found, const Matrix& rows) {
  return std::ranges::count_if(
      found, [&](const SimilarPair& pair) { return pair.second - pair.first == rows.rows() / 2; });
}

}  // namespace resnet
