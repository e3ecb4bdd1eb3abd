// The limits that held-out images set: the margin of an interval, and the threshold of an alarm.
#include <gmock/gmock.h>

#include <numeric>

#include "support/errors.h"
#include "tasks/anomaly/alarms.h"
#include "tasks/numbers/number_scores.h"

namespace resnet {
namespace {

std::optional<float> margin_of_errors_up_to(int count) {
  NumberPairs pairs = {std::vector<double>(count), std::vector<double>(count)};
  for (int i = 0; i < count; ++i) pairs.answers[i] = i % 2 == 0 ? i + 1 : -(i + 1);
  return margin_for(pairs);
}

TEST(Margin, HoldsNineTenthsOfTheErrorsAndOneMore) {
  EXPECT_EQ(margin_of_errors_up_to(8), std::nullopt);
  EXPECT_EQ(margin_of_errors_up_to(9), 9);
  EXPECT_EQ(margin_of_errors_up_to(99), 90);
  EXPECT_EQ(margin_of_errors_up_to(100), 91);
}

int64_t scores_above_threshold(int count, double false_alarms) {
  std::vector<float> scores(count);
  std::iota(scores.begin(), scores.end(), 0.0F);
  for (float& score : scores) score /= static_cast<float>(count);
  const float threshold = fit_alarm(scores, false_alarms).threshold;
  return std::ranges::count_if(scores, [&](float score) { return score >= threshold; });
}

// Each is the largest k for which SciPy's binom.cdf(k, count, rate) is at most 0.1, or else 0.
TEST(Alarm, KeepsItsRateNineTimesInTen) {
  EXPECT_EQ(scores_above_threshold(19, 0.05), 0);
  EXPECT_EQ(scores_above_threshold(100, 0.05), 1);
  EXPECT_EQ(scores_above_threshold(100, 0.2), 14);
  EXPECT_EQ(scores_above_threshold(1000, 0.05), 40);
  EXPECT_EQ(scores_above_threshold(2500, 0.5), 1217);
}

TEST(Alarm, NeedsEnoughGoodImages) {
  EXPECT_THAT(error_of([] { scores_above_threshold(18, 0.05); }),
              testing::HasSubstr("at least 19 good images"));
}

}  // namespace
}  // namespace resnet
