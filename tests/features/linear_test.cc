#include <gmock/gmock.h>

#include <cmath>
#include <numeric>
#include <set>

#include "core/random.h"
#include "features/linear/cross_validation.h"
#include "features/linear/lbfgs.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

constexpr int64_t kClasses = 3;

/// Noise, with `signal` added to the feature of each example's class.
struct Points {
  Points(int64_t count, int64_t width, float signal, uint64_t seed = 0) : features(count, width, "features") {
    Random random({seed});
    std::vector<int32_t> labels;
    for (int64_t row = 0; row < count; ++row) {
      labels.push_back(static_cast<int32_t>(row % kClasses));
      for (float& value : features[row]) value = static_cast<float>(random.normal());
      features[row][labels.back()] += signal;
      examples.keys.push_back(random.bits());
    }
    examples.targets = Targets::of_classes(labels);
    folds = assign_folds(examples);
  }

  LinearProblem problem() const {
    return {features, features.columns(), examples, folds, task_named(kDefaultTask), kClasses};
  }

  Matrix features;
  DataSplit examples;
  std::vector<int> folds;
};

std::vector<float> probabilities_of(const LinearModel& model, std::span<const float> features) {
  std::vector<float> logits(kClasses);
  model.apply(features, logits);
  return with_classes(task_named(kDefaultTask), "").probabilities(logits);
}

TEST(Minimize, FindsTheBottomOfANarrowValley) {
  const auto valley = [](std::span<const float> x, std::span<float> gradient) {
    double value = 1;
    for (size_t i = 0; i < x.size(); ++i) {
      const double curvature = std::pow(2, i), offset = x[i] - static_cast<double>(i);
      value += curvature * offset * offset / 2;
      gradient[i] = static_cast<float>(curvature * offset);
    }
    return value;
  };
  std::vector<float> x(10);
  minimize(valley, x, {.least_curvature = 1, .tolerance = 1e-6});
  for (size_t i = 0; i < x.size(); ++i) EXPECT_NEAR(x[i], i, 2e-3);
}

TEST(LinearModel, IsTheSameWhateverTheFeaturesScalesAndOffsets) {
  const Points plain(90, 8, 2);
  Points stretched(90, 8, 2);
  for (int64_t row = 0; row < 90; ++row) {
    for (int i = 0; i < 8; ++i)
      stretched.features[row][i] = stretched.features[row][i] * static_cast<float>(1 + i) + 20;
  }
  const LinearModel first = fit_linear_model(plain.problem(), 0.1, Monitor()).model;
  const LinearModel second = fit_linear_model(stretched.problem(), 0.1, Monitor()).model;
  for (int64_t row = 0; row < 90; ++row) {
    EXPECT_THAT(probabilities_of(second, stretched.features[row]),
                testing::Pointwise(testing::FloatNear(0.01F), probabilities_of(first, plain.features[row])));
  }
}

TEST(LinearModel, StaysAtItsStartUnderAStrongPenaltyAndLeavesAWrongOneUnderAWeak) {
  const Points points(90, 8, 4);
  LinearModel start = {Matrix(kClasses, 8, "weights"), std::vector<float>(kClasses)};
  for (int64_t label = 0; label < kClasses; ++label) start.weights[label][(label + 1) % kClasses] = 2;
  LinearProblem problem = points.problem();
  problem.start = &start;
  const LinearModel held = fit_linear_model(problem, 1e6, Monitor()).model;
  const FittedModel freed = fit_linear_model(problem, 0.01, Monitor());
  double loss = 0;
  for (int64_t row = 0; row < 90; ++row) {
    EXPECT_THAT(probabilities_of(held, points.features[row]),
                testing::Pointwise(testing::FloatNear(1e-3F), probabilities_of(start, points.features[row])));
    loss -= std::log(probabilities_of(freed.model, points.features[row])[row % kClasses]) / 90;
  }
  EXPECT_NEAR(loss, freed.mean_loss, 1e-4);
  EXPECT_LT(loss, 0.1);
}

TEST(LinearModel, OfConstantFeaturesAnswersTheClassesShares) {
  Points points(30, 4, 0);
  for (int64_t row = 0; row < 30; ++row)
    std::ranges::fill(points.features[row], row % 2 == 0 ? 5.F : 5.000001F);
  const LinearModel model = fit_linear_model(points.problem(), 0.01, Monitor()).model;
  EXPECT_THAT(probabilities_of(model, std::vector(4, 5.01F)),
              testing::Each(testing::FloatNear(1.F / 3, 0.02F)));
}

TEST(CrossValidation, TakesAStrongPenaltyForNoiseAndAWeakOneForClearClasses) {
  const Points noise(150, 200, 0), clear(150, 5, 10);
  const Trial of_noise = cross_validate(noise.problem(), false, Monitor()).overall;
  const Trial of_clear = cross_validate(clear.problem(), false, Monitor()).overall;
  EXPECT_GT(of_noise.penalty, 100 * of_clear.penalty);
  EXPECT_NEAR(std::accumulate(of_noise.hits.begin(), of_noise.hits.end(), 0.0) / 150, 1.0 / 3, 0.12);
  EXPECT_THAT(of_clear.hits, testing::Each(1));
  EXPECT_GT(lead_of(of_clear, of_noise), 10);
}

TEST(CrossValidation, WhatIsChosenWithoutAFoldIgnoresThatFoldsLabels) {
  const Points points(150, 20, 2);
  Points spoilt(150, 20, 2);
  std::vector<int32_t> labels;
  labels.reserve(150);
  for (int row = 0; row < 150; ++row) labels.push_back((row + (points.folds[row] == 0 ? 1 : 0)) % 3);
  spoilt.examples.targets = Targets::of_classes(labels);
  const CrossValidation sound = cross_validate(points.problem(), true, Monitor());
  const CrossValidation other = cross_validate(spoilt.problem(), true, Monitor());
  EXPECT_EQ(other.without[0].penalty, sound.without[0].penalty);
  EXPECT_NEAR(other.without[0].total_loss(), sound.without[0].total_loss(),
              0.01 * sound.without[0].total_loss());
  EXPECT_GT(other.without[1].total_loss(), 1.3 * sound.without[1].total_loss());
  for (int64_t row = 0; row < 150; ++row) {
    EXPECT_THAT(probabilities_of(other.models[0], points.features[row]),
                testing::Pointwise(testing::FloatNear(0.03F),
                                   probabilities_of(sound.models[0], points.features[row])));
  }
}

TEST(Folds, SpreadEachClassEvenly) {
  const Points points(75, 3, 0);
  std::map<std::pair<int, int>, int> counts;
  for (int row = 0; row < 75; ++row) ++counts[{row % 3, points.folds[row]}];
  EXPECT_THAT(counts, testing::AllOf(testing::SizeIs(15), testing::Each(testing::Pair(testing::_, 5))));
}

TEST(Folds, KeepGroupsCopiesAndBurstsOfNearDuplicatesTogether) {
  constexpr int kBurst = 8;
  Points points(300, 100, 0);
  for (int row = 0; row < 300; ++row) points.examples.groups.push_back(1 + (row < 20 ? row / 10 : row));
  points.examples.keys[51] = points.examples.keys[30];
  for (int64_t shot = 1; shot < kBurst; ++shot) {
    const std::span<float> row = points.features[99 + 3 * shot];
    for (size_t i = 0; i < row.size(); ++i)
      row[i] = points.features[99][i] + (shot < 4 ? 0.1F : 0.2F) * row[i];
  }
  const std::vector<int> folds = assign_folds(points.examples, points.features);
  for (int row = 0; row < 20; ++row) EXPECT_EQ(folds[row], folds[row < 10 ? 0 : 10]);
  EXPECT_EQ(folds[51], folds[30]);
  for (int shot = 1; shot < kBurst; ++shot) EXPECT_EQ(folds[99 + 3 * shot], folds[99]);
}

TEST(Folds, ShareOutAClassWhoseImagesAllLookAlike) {
  Points points(60, 50, 1000);
  for (int64_t row = 3; row < 60; ++row)
    std::ranges::copy(points.features[row % 3], points.features[row].begin());
  const std::vector<int> folds = assign_folds(points.examples, points.features);
  std::set<int> of_first_class;
  for (int row = 0; row < 60; row += 3) of_first_class.insert(folds[row]);
  EXPECT_GE(of_first_class.size(), 3);
}

TEST(SteadySample, HardlyChangesWhenExamplesAreAdded) {
  const std::vector<int64_t> before = steady_sample(Points(600, 3, 0).examples, 120, 10);
  const std::vector<int64_t> after = steady_sample(Points(630, 3, 0).examples, 120, 10);
  std::vector<int64_t> both;
  std::ranges::set_intersection(before, after, std::back_inserter(both));
  EXPECT_EQ(before.size(), 120);
  EXPECT_GT(both.size(), 105);
}

}  // namespace
}  // namespace resnet
