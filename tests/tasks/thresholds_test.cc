#include "tasks/classes/thresholds.h"

#include <cmath>

#include "core/random.h"
#include "support/errors.h"

namespace resnet {
namespace {

/// From the most likely down, in steps of 0.01: '+' is a positive.
std::vector<ThresholdCandidate> ranking(std::string_view marks) {
  std::vector<ThresholdCandidate> candidates;
  for (const char mark : marks)
    candidates.push_back({0.99F - 0.01F * static_cast<float>(candidates.size()), mark == '+'});
  return candidates;
}

TEST(Thresholds, LieBetweenTwoExamplesAtTheBestF1ThatMeetsTheGoal) {
  const std::vector<ThresholdCandidate> candidates = ranking("++++-++-----+-");
  EXPECT_FLOAT_EQ(fit_threshold(candidates, 7, {}, "a"), 0.925F);
  EXPECT_FLOAT_EQ(fit_threshold(candidates, 7, {.recall = 0.5}, "a"), 0.925F);
  EXPECT_FLOAT_EQ(fit_threshold(candidates, 7, {.recall = 0.8}, "a"), 0.865F);
  EXPECT_FLOAT_EQ(fit_threshold(candidates, 7, {.precision = 0.8}, "a"), 0.955F);
  EXPECT_THAT(error_of([&] { fit_threshold(candidates, 7, {0.8, 0.8}, "a"); }),
              HasSubstr("at that recall: these images support at most 0.500"));
}

TEST(Thresholds, NeverPartEqualProbabilities) {
  EXPECT_FLOAT_EQ(fit_threshold({{0.8F, true}, {0.8F, false}, {0.8F, true}, {0.2F, false}}, 2, {}, "a"),
                  0.5F);
}

TEST(Thresholds, AreRefusedWhereTheExamplesCannotTell) {
  EXPECT_EQ(examples_needed(0.95), 19);
  EXPECT_EQ(examples_needed(0.9), 9);
  EXPECT_EQ(examples_needed(0.99), 99);
  EXPECT_THAT(error_of([] { fit_threshold(ranking(std::string(18, '+')), 18, {.recall = 0.95}, "rust"); }),
              HasSubstr("'rust' needs at least 19 validation images of it, and there are 18"));
  EXPECT_NO_THROW(fit_threshold(ranking(std::string(19, '+')), 19, {.recall = 0.95}, "rust"));
  EXPECT_THAT(error_of([] { fit_threshold(ranking("++--"), 9, {.recall = 0.8}, "rust"); }),
              HasSubstr("the classes before it"));
  EXPECT_THAT(error_of([] { fit_lower_limit(std::vector<float>(19), 0.05); }), HasSubstr("at least 20"));
}

// A new positive's probability is uniform, so the true recall of a threshold is known.
TEST(Thresholds, MeetARecallOnNewExamplesOnAverage) {
  constexpr int kTrials = 2000, kPositives = 39, kNegatives = 400;
  Random random({1});
  double mean_recall = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    std::vector<ThresholdCandidate> candidates(kPositives + kNegatives);
    for (int i = 0; i < std::ssize(candidates); ++i)
      candidates[i] = {static_cast<float>(random.uniform(0, i < kPositives ? 1 : 0.5)), i < kPositives};
    mean_recall += (1.0 - fit_threshold(candidates, kPositives, {.recall = 0.9}, "a")) / kTrials;
  }
  EXPECT_GE(mean_recall, 0.9);
  EXPECT_LT(mean_recall, 0.9 + 1.0 / (kPositives + 1));  // and gives away less than one example
}

TEST(Thresholds, ALowerLimitLeavesNoMoreThanItsShareBelow) {
  EXPECT_FLOAT_EQ(fit_lower_limit({5, 1, 4, 2, 3, 9, 8, 7, 6}, 0.25), 2.5F);
}

}  // namespace
}  // namespace resnet
