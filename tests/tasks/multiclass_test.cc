#include <cmath>

#include "support/errors.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

using testing::ElementsAre;
using testing::FloatEq;

const ClassTask& multiclass() { return with_classes(task_named("multiclass"), "a test"); }

template <class T>
std::vector<T> elements(const Tensor& tensor) {
  return {tensor.values<T>().begin(), tensor.values<T>().end()};
}

const DataSplit kSplit = {.targets = Targets::of_classes({2, 0, 1, 0})};

TEST(Multiclass, TargetsFollowTheIndicesAndPaddingWeighsNothing) {
  const TensorMap targets = multiclass().targets({.indices = {2, Batch::kNoExample, 0}}, kSplit, 3, {});
  EXPECT_THAT(elements<int32_t>(targets.at("labels")), ElementsAre(1, 0, 2));
  EXPECT_THAT(elements<float>(targets.at("weights")), ElementsAre(1, 0, 1));
  EXPECT_EQ(targets.size(), 2);
}

TEST(Multiclass, EachExampleOfAMixedRowWeighsItsShareTimesItsClassWeight) {
  const std::vector<float> class_weights = {1, 10, 100};
  const TensorMap targets =
      multiclass().targets({.indices = {0, 2}, .mixed_in = {{2, 0.75}, {0, 0.75}}}, kSplit, 3, class_weights);
  EXPECT_THAT(elements<int32_t>(targets.at("other_labels")), ElementsAre(1, 2));
  EXPECT_THAT(elements<float>(targets.at("weights")), ElementsAre(75, 7.5));
  EXPECT_THAT(elements<float>(targets.at("other_weights")), ElementsAre(2.5, 25));
}

TEST(Multiclass, BalancedWeightsAreScikitLearns) {
  // compute_class_weight("balanced"): examples / (classes present * count).
  const std::vector<float> weights = multiclass().balanced_weights(kSplit, 4);
  EXPECT_THAT(std::vector(weights.begin(), weights.begin() + 3),
              ElementsAre(FloatEq(2.0F / 3), FloatEq(4.0F / 3), FloatEq(4.0F / 3)));
}

TEST(Multiclass, DecidesByLogitAndThenByIndexWithoutOverflow) {
  const std::vector<float> logits = {0, 1000, 1000, -1000};
  const std::vector<RankedClass> ranked = multiclass().decide(logits, 3, {});
  ASSERT_EQ(ranked.size(), 3);
  EXPECT_THAT((std::vector{ranked[0].index, ranked[1].index, ranked[2].index}), ElementsAre(1, 2, 0));
  EXPECT_THAT(multiclass().probabilities(logits), ElementsAre(0, 0.5, 0.5, 0));
  EXPECT_THAT(error_of([] { multiclass().decide(std::vector<float>{0, NAN}, 1, {}); }),
              HasSubstr("NaN or infinite"));
}

TEST(Multiclass, TheFirstThresholdThatIsMetWinsAndFailingAllTheLikeliestOtherClass) {
  const std::vector<float> logits = {std::log(0.5F), std::log(0.3F), std::log(0.2F)};
  EXPECT_THAT(multiclass().answer(logits, {{2, 0.1F}, {1, 0.1F}}), ElementsAre(2));
  EXPECT_THAT(multiclass().answer(logits, {{2, 0.4F}, {1, 0.1F}}), ElementsAre(1));
  EXPECT_THAT(multiclass().answer(logits, {{0, 0.9F}}), ElementsAre(1));
}

TEST(Tasks, AnUnknownOneAsksForANewerRelease) {
  EXPECT_THAT(error_of([] { task_named("ordinal"); }), HasSubstr("'ordinal' is unknown to this release"));
}

}  // namespace
}  // namespace resnet
