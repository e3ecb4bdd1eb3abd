#include "features/memory/spread.h"

#include <gtest/gtest.h>

#include <algorithm>

#include "core/matrix.h"
#include "core/random.h"

namespace resnet {
namespace {

Matrix random_directions(int64_t count) {
  Matrix directions(count, 6, "the directions");
  Random random({hash_name("directions")});
  for (int64_t row = 0; row < count; ++row) {
    for (float& value : directions[row]) value = static_cast<float>(random.normal());
    scale_to_unit_length(directions[row]);
  }
  return directions;
}

float nearest_cosine(std::span<const float> direction, std::span<const std::span<const float>> sample) {
  float nearest = -1;
  for (const std::span<const float> member : sample) nearest = std::max(nearest, dot(direction, member));
  return nearest;
}

TEST(SpreadSample, EachMemberIsTheFarthestFromThoseBeforeIt) {
  const Matrix directions = random_directions(500);
  Rows rows;
  for (int64_t row = 0; row < directions.rows(); ++row) rows.push_back(directions[row]);
  const Rows sample = spread_sample(rows, 150, [] {});
  ASSERT_EQ(sample.size(), 150);
  for (size_t count = 1; count < sample.size(); ++count) {
    const auto nearness = [&](std::span<const float> row) {
      return nearest_cosine(row, std::span(sample).first(count));
    };
    EXPECT_EQ(sample[count].data(), std::ranges::min(rows, {}, nearness).data()) << count;
  }
}

TEST(SpreadSample, TakesNoRepeats) {
  const Matrix directions = random_directions(7);
  Rows rows;
  for (int64_t row = 0; row < 70; ++row) rows.push_back(directions[row % 7]);
  EXPECT_EQ(spread_sample(rows, 50, [] {}).size(), 7);
}

}  // namespace
}  // namespace resnet
