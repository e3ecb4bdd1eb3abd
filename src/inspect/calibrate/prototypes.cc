#include "inspect/calibrate/prototypes.h"

#include <algorithm>
#include <numeric>

namespace resnet {
namespace {

using Rows = std::vector<int64_t>;

Rows distinct_rows(const Matrix& matrix) {
  Rows rows(matrix.rows());
  std::iota(rows.begin(), rows.end(), 0);
  std::ranges::sort(
      rows, [&](int64_t a, int64_t b) { return std::ranges::lexicographical_compare(matrix[a], matrix[b]); });
  const auto are_equal = [&](int64_t a, int64_t b) { return std::ranges::equal(matrix[a], matrix[b]); };
  rows.erase(std::ranges::unique(rows, are_equal).begin(), rows.end());
  return rows;
}

std::vector<float> mean_direction(const Matrix& directions, std::span<const int64_t> rows) {
  std::vector<float> sum(directions.columns());
  for (const int64_t row : rows) std::ranges::transform(sum, directions[row], sum.begin(), std::plus());
  scale_to_unit_length(sum);
  return sum;
}

void sort_by_similarity(Rows& rows, const Matrix& directions, std::span<const float> target) {
  std::vector<float> cosines(directions.rows());
  for (const int64_t row : rows) cosines[row] = dot(directions[row], target);
  std::ranges::stable_sort(rows, {}, [&](int64_t row) { return cosines[row]; });
}

}  // namespace

// Microaggregation: the row that is farthest from the middle takes its nearest neighbours, and so on with the
// rest. The last group takes all that remain.
Tensor prototypes_of(const Matrix& directions) {
  Rows rest = distinct_rows(directions);
  const int64_t groups = std::max<int64_t>(std::ssize(rest) / kImagesPerPrototype, 1);
  Tensor prototypes(DType::F32, {groups, directions.columns()});
  for (int64_t group = 0; group < groups; ++group) {
    sort_by_similarity(rest, directions, mean_direction(directions, rest));
    const int64_t farthest = rest.front();
    sort_by_similarity(rest, directions, directions[farthest]);
    const size_t size = group + 1 < groups ? kImagesPerPrototype : rest.size();
    std::ranges::copy(mean_direction(directions, std::span(rest).last(size)),
                      prototypes.values<float>().begin() + group * directions.columns());
    rest.resize(rest.size() - size);
  }
  return prototypes;
}

}  // namespace resnet
