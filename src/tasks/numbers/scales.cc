#include "tasks/numbers/scales.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "core/error.h"
#include "graph/graph.h"

namespace resnet {
namespace {

std::pair<float, float> limits_of(const NumberScale& scale) {
  constexpr float kLargest = std::numeric_limits<float>::max();
  return scale.grades.value_or(std::pair(-kLargest, kLargest));
}

NumberScale scale_of(const std::vector<float>& numbers, const std::string& column) {
  constexpr float kWidestRangeOfGrades = 10;
  constexpr double kMostMeanInDeviations = 1e5;  // float32 then still has a hundred steps in a deviation
  if (std::ranges::adjacent_find(numbers, std::not_equal_to()) == numbers.end())
    fail(
        "the training images have no two different values of '{}', so there is nothing to learn; check "
        "--label_column",
        column);
  const auto count = static_cast<double>(numbers.size());
  const double mean = std::accumulate(numbers.begin(), numbers.end(), 0.0) / count;
  double squares = 0;
  for (const double number : numbers) squares += (number - mean) * (number - mean);
  const double deviation = std::sqrt(squares / count);
  if (std::abs(mean) > kMostMeanInDeviations * deviation)
    fail(
        "the values of '{}' differ only in their last digits, which float32 lacks; subtract {:.6g} from them",
        column, mean);

  NumberScale scale = {static_cast<float>(mean), static_cast<float>(deviation)};
  const auto [lowest, highest] = std::ranges::minmax(numbers);
  const bool are_whole =
      std::ranges::all_of(numbers, [](float number) { return number == std::round(number); });
  if (are_whole && highest - lowest <= kWidestRangeOfGrades) scale.grades = {lowest, highest};
  return scale;
}

/// A constant beside `like`, with what `part` gives for each scale.
Value row_of(Value like, std::span<const NumberScale> scales, auto part) {
  Tensor row(DType::F32, {std::ssize(scales)});
  std::ranges::transform(scales, row.values<float>().begin(), part);
  return like.graph().constant(row);
}

}  // namespace

std::vector<NumberScale> scales_of(const DataSplit& train, const std::vector<std::string>& columns) {
  std::vector<NumberScale> scales;
  for (size_t column = 0; column < columns.size(); ++column) {
    std::vector<float> numbers;
    for (int64_t example = 0; example < train.size(); ++example) {
      if (!train.targets.has(example)) continue;
      if (const float number = train.targets.numbers(example)[column]; !std::isnan(number))
        numbers.push_back(number);
    }
    scales.push_back(scale_of(numbers, columns[column]));
  }
  return scales;
}

NumberEstimate estimate(float logit, const NumberScale& scale) {
  const std::pair<float, float> limits = limits_of(scale);
  const auto limited = [&](float number) { return std::min(std::max(number, limits.first), limits.second); };
  const float value = limited(logit * kStandardUnitsInLogit * scale.deviation + scale.mean);
  const float margin = scale.margin.value_or(0);
  return {value, limited(value - margin), limited(value + margin)};
}

NumberEstimates estimates(Value logits, std::span<const NumberScale> scales) {
  const Value lowest =
      row_of(logits, scales, [](const NumberScale& scale) { return limits_of(scale).first; });
  const Value highest =
      row_of(logits, scales, [](const NumberScale& scale) { return limits_of(scale).second; });
  const auto limited = [&](Value numbers) { return minimum(maximum(numbers, lowest), highest); };
  const Value stretched = logits * kStandardUnitsInLogit * row_of(logits, scales, &NumberScale::deviation);
  const Value value = limited(stretched + row_of(logits, scales, &NumberScale::mean));
  const Value margin =
      row_of(logits, scales, [](const NumberScale& scale) { return scale.margin.value_or(0); });
  return {value, limited(value - margin), limited(value + margin)};
}

Value standardized(Value numbers, std::span<const NumberScale> scales) {
  const Value centred = numbers - row_of(numbers, scales, &NumberScale::mean);
  return centred / row_of(numbers, scales, &NumberScale::deviation);
}

std::string spelt(float number, const NumberScale& scale) {
  const int decimals = std::max(0, 2 - static_cast<int>(std::floor(std::log10(scale.deviation))));
  return fmt::format("{:.{}f}", number, decimals);
}

}  // namespace resnet
