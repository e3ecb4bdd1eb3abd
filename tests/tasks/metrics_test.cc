#include "tasks/classes/multiclass_metrics.h"

#include <cmath>
#include <limits>

#include "support/errors.h"

namespace resnet {
namespace {

void add_probabilities(MetricsAccumulator& scores, std::vector<float> row, int label, int times = 1) {
  for (float& value : row) value = std::log(value) + 30;
  for (int i = 0; i < times; ++i) scores.add(row, label, i);
}

TEST(Metrics, MatchACaseWorkedOutOnPaper) {
  MetricsAccumulator scores(3);
  add_probabilities(scores, {0.9F, 0.05F, 0.05F}, 0, 7);
  add_probabilities(scores, {0.9F, 0.05F, 0.05F}, 1, 1);
  add_probabilities(scores, {0.25F, 0.5F, 0.25F}, 1, 2);
  const Metrics metrics = scores.result();

  EXPECT_EQ(metrics.examples, 10);
  EXPECT_DOUBLE_EQ(metrics.top1, 0.9);
  EXPECT_DOUBLE_EQ(metrics.top5, 1);
  EXPECT_NEAR(metrics.loss, -(7 * std::log(0.9) + std::log(0.05) + 2 * std::log(0.5)) / 10, 1e-5);
  EXPECT_DOUBLE_EQ(metrics.balanced_accuracy, (1 + 2.0 / 3) / 2);
  EXPECT_DOUBLE_EQ(metrics.majority_share, 0.7);
  EXPECT_NEAR(metrics.calibration_error, 0.8 * (0.9 - 7.0 / 8) + 0.2 * (1 - 0.5), 1e-5);
  EXPECT_NEAR(metrics.top1_low, 0.59585, 1e-5);  // SciPy's binomtest(9, 10).proportion_ci(method="wilson")
  EXPECT_NEAR(metrics.top1_high, 0.98212, 1e-5);
  EXPECT_EQ(metrics.classes[0].precision(), 7.0 / 8);
  EXPECT_EQ(metrics.classes[1].recall(), 2.0 / 3);
  EXPECT_EQ(metrics.classes[2].precision(), std::nullopt);
  EXPECT_EQ(metrics.classes[2].recall(), std::nullopt);
  EXPECT_EQ(metrics.confusion, (decltype(metrics.confusion){{{0, 0}, 7}, {{1, 0}, 1}, {{1, 1}, 2}}));
}

TEST(Metrics, EqualLogitsRankByIndexSoAConstantModelScoresChance) {
  MetricsAccumulator scores(10);
  for (int label = 0; label < 10; ++label) scores.add(std::vector<float>(10, 1), label, label);
  EXPECT_DOUBLE_EQ(scores.result().top1, 0.1);
  EXPECT_DOUBLE_EQ(scores.result().top5, 0.5);
}

TEST(Metrics, ANonFiniteLogitIsNeverAHit) {
  constexpr float kInfinity = std::numeric_limits<float>::infinity();
  MetricsAccumulator scores(2);
  for (const std::vector<float>& row :
       {std::vector{std::nanf(""), 0.0F}, {1, std::nanf("")}, {kInfinity, 0}, {0, -kInfinity}}) {
    scores.add(row, 0, 0);
  }
  const Metrics metrics = scores.result();
  EXPECT_EQ(metrics.examples, 4);
  EXPECT_EQ(metrics.non_finite, 4);
  EXPECT_EQ(metrics.top1 + metrics.top5 + metrics.balanced_accuracy, 0);
  EXPECT_TRUE(std::isnan(metrics.loss));
}

TEST(Metrics, KeepOnlyTheMostConfidentMistakesEvenWhereProbabilitiesRoundToOne) {
  MetricsAccumulator scores(2);
  for (int i = 0; i < 1000; ++i) {
    const int example = i * 7 % 1000;
    scores.add(std::vector{static_cast<float>(example), 0.0F}, 1, example);
  }
  const std::vector<Mistake> mistakes = scores.result().mistakes;
  ASSERT_EQ(mistakes.size(), Metrics::kMistakesKept);
  for (int i = 0; i < std::ssize(mistakes); ++i) EXPECT_EQ(mistakes[i].example, 999 - i);
}

TEST(Metrics, RefuseALabelOutOfRange) {
  MetricsAccumulator scores(2);
  EXPECT_THAT(error_of([&] { scores.add(std::vector<float>(2), 2, 5); }), HasSubstr("example 5 has label 2"));
  EXPECT_EQ(scores.result().examples, 0);
}

}  // namespace
}  // namespace resnet
