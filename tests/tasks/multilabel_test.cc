#include <cmath>

#include "support/errors.h"
#include "tasks/classes/class_task.h"

namespace resnet {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

const ClassTask& multilabel() { return with_classes(task_named("multilabel"), "a test"); }

std::vector<float> elements(const Tensor& tensor) {
  return {tensor.values<float>().begin(), tensor.values<float>().end()};
}

DataSplit split_of(const std::vector<std::vector<int32_t>>& sets) {
  DataSplit split = {.targets = Targets(TargetKind::ClassSet)};
  for (const std::vector<int32_t>& classes : sets) split.targets.add_classes(classes);
  return split;
}

const DataSplit kSplit = split_of({{0, 2}, {}, {2}, {}});

TEST(Multilabel, AMixedRowBlendsTheTargetsAndPaddingWeighsNothing) {
  const Batch batch = {.indices = {0, 1, Batch::kNoExample},
                       .mixed_in = {{2, 0.75}, {0, 0.75}, {Batch::kNoExample, 1}}};
  const TensorMap targets = multilabel().targets(batch, kSplit, 3, {});
  EXPECT_THAT(elements(targets.at("targets")), ElementsAre(0.75, 0, 1, 0.25, 0, 0.25, 0, 0, 0));
  EXPECT_THAT(elements(targets.at("weights")), ElementsAre(1, 1, 0));
}

TEST(Multilabel, BalancedWeightsAreNegativesOverPositives) {
  EXPECT_THAT(multilabel().balanced_weights(kSplit, 3), ElementsAre(3, 1, 1));
}

TEST(Multilabel, AnAnswerHasEveryLabelThatMeetsItsThresholdWhateverTopKIs) {
  const std::vector<float> logits = {-1, 1000, 0.5F, -1000};
  EXPECT_THAT(multilabel().answer(logits, {}), ElementsAre(1, 2));
  EXPECT_THAT(multilabel().answer(logits, {{0, 0.2F}, {2, 0.7F}}), ElementsAre(0, 1));
  EXPECT_THAT(multilabel().answer(std::vector<float>{-1, -2}, {}), IsEmpty());
  EXPECT_EQ(multilabel().decide(logits, 1, {}).size(), 2);
  EXPECT_EQ(multilabel().decide(logits, 3, {}).back().index, 0);
  EXPECT_NEAR(multilabel().loss(logits, std::vector<int32_t>{3}),
              2000 + std::log1p(std::exp(-1)) + std::log1p(std::exp(0.5)), 1e-9);
}

TEST(Multilabel, AnImageWithANonFiniteLogitIsAMissAndLeavesNoCurves) {
  const CheckpointInfo model = {.classes = {"a", "b", "c"}};
  const std::unique_ptr<Scorer> scorer = multilabel().scorer(kSplit, model, {});
  scorer->add(std::vector<float>{1, -1, 1}, 0);
  scorer->add(std::vector<float>{NAN, -1, -1}, 1);
  const Metrics metrics = scorer->result();
  EXPECT_EQ(metrics.top1, 0.5);
  EXPECT_EQ(metrics.non_finite, 1);
  EXPECT_EQ(metrics.mean_average_precision, std::nullopt);
}

}  // namespace
}  // namespace resnet
