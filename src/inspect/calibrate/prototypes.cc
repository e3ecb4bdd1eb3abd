#include "inspect/calibrate/prototypes.h"

#include <algorithm>
#include <numeric>

#include "core/shape.h"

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

struct Neighbour {
  float cosine;
  int64_t row;

  auto operator<=>(const Neighbour&) const = default;
};

void measure_from(std::span<const float> target, const Matrix& directions, std::vector<Neighbour>& rows,
                  ThreadPool& pool) {
  constexpr int64_t kRowsInATask = 512;
  pool.for_each(ceil_div(std::ssize(rows), kRowsInATask), [&](int64_t task, int /*thread*/) {
    for (int64_t i = task * kRowsInATask; i < std::min((task + 1) * kRowsInATask, std::ssize(rows)); ++i)
      rows[i].cosine = dot(directions[rows[i].row], target);
  });
}

}  // namespace

// Microaggregation: the row that is farthest from the middle takes its nearest neighbours, and so on with the
// rest. The last group takes all that remain.
Tensor prototypes_of(const Matrix& directions, ThreadPool& pool) {
  // The middle hardly moves when so small a share of the rows goes.
  constexpr size_t kRowsForEachThatMayGo = 200;
  std::vector<Neighbour> rest;
  for (const int64_t row : distinct_rows(directions)) rest.push_back({0, row});
  const int64_t groups = std::max<int64_t>(std::ssize(rest) / kImagesPerPrototype, 1);
  const auto mean_of = [&](std::span<const Neighbour> some) {
    Rows rows(some.size());
    std::ranges::transform(some, rows.begin(), &Neighbour::row);
    return mean_direction(directions, rows);
  };
  Tensor prototypes(DType::F32, {groups, directions.columns()});
  std::vector<float> to_middle(directions.rows());
  size_t stale_at = rest.size();
  for (int64_t group = 0; group < groups; ++group) {
    if (rest.size() <= stale_at) {
      measure_from(mean_of(rest), directions, rest, pool);
      for (const auto& [cosine, row] : rest) to_middle[row] = cosine;
      stale_at = rest.size() - rest.size() / kRowsForEachThatMayGo;
    }
    const Neighbour farthest =
        std::ranges::min(rest, {}, [&](const Neighbour& each) { return to_middle[each.row]; });
    measure_from(directions[farthest.row], directions, rest, pool);
    std::vector<Neighbour> nearest(group + 1 < groups ? kImagesPerPrototype : rest.size());
    std::ranges::partial_sort_copy(rest, nearest, std::greater());
    std::ranges::copy(mean_of(nearest), prototypes.values<float>().begin() + group * directions.columns());
    std::erase_if(rest, [&](const Neighbour& each) { return each >= nearest.back(); });
  }
  return prototypes;
}

}  // namespace resnet
