#include "settings/optimization.h"

#include <cmath>

#include "settings/table.h"
#include "support/errors.h"

namespace resnet {
namespace {

constexpr int64_t kImageNet = 1281167;

Optimization planned(const std::string& recipe, TrainConfig settings, int64_t examples = kImageNet) {
  settings_of(settings).fill_defaults();
  return plan_optimization(settings, recipe_named(recipe, settings.fine_tune.value()), examples, 1);
}

void expect_drops(const Schedule& schedule, double peak, const std::vector<int64_t>& first_lower_steps) {
  for (int64_t step : first_lower_steps) {
    EXPECT_NEAR(schedule.rate(step - 1), peak, peak * 1e-9) << step;
    peak /= 10;
    EXPECT_NEAR(schedule.rate(step), peak, peak * 1e-9) << step;
  }
}

TEST(Recipes, TpuHasTheOriginalsRates) {
  const Optimization plan = planned("tpu", {});
  EXPECT_EQ(plan.total_steps, 112590);
  EXPECT_EQ(plan.schedule.rate(0), 0);
  EXPECT_NEAR(plan.schedule.rate(1000), 0.0639417, 5e-8);
  EXPECT_LT(plan.schedule.rate(6255), 0.4);
  EXPECT_DOUBLE_EQ(plan.schedule.rate(6256), 0.4);
  expect_drops(plan.schedule, 0.4, {37535, 75069, 100092});
}

TEST(Recipes, OfficialHasTheOriginalsRates) {
  const Schedule schedule = planned("official", {.batch_size = 256}).schedule;
  EXPECT_EQ(schedule.warmup_steps, 25022);
  EXPECT_NEAR(schedule.rate(1000), 0.0051155, 5e-8);
  expect_drops(schedule, 0.128, {150137, 300274, 400365, 450411});
  EXPECT_DOUBLE_EQ(planned("official", {.fine_tune = true, .batch_size = 256}).schedule.rate(0), 0.1);
}

TEST(Recipes, Cifar10HasTheOriginalsRates) {
  const Schedule schedule = planned("cifar10", {}, 50000).schedule;
  EXPECT_DOUBLE_EQ(schedule.rate(0), 0.1);
  expect_drops(schedule, 0.1, {35547, 53126, 71094});
}

TEST(Recipes, DawnbenchHasTheOriginalsRates) {
  const Optimization plan = planned("dawnbench", {}, 1024'000);
  EXPECT_EQ(plan.total_steps, 50'000);
  EXPECT_DOUBLE_EQ(plan.schedule.rate(1000), 0.1);
  expect_drops(plan.schedule, 0.4, {21'000, 35'000, 43'000});
}

TEST(Recipes, ACosineFallsThroughHalfAPeriodAfterTheWarmUp) {
  const Schedule schedule = planned("fast",
                                    {.train_steps = 130,
                                     .batch_size = 10,
                                     .learning_rate_schedule = "cosine",
                                     .learning_rate = 2,
                                     .warmup_epochs = 1},
                                    100)
                                .schedule;
  for (const auto& [step, rate] : {std::pair(10, 2.0), {50, 1.5}, {70, 1.0}, {90, 0.5}, {130, 0.0}})
    EXPECT_NEAR(schedule.rate(step), rate, 1e-12) << step;
}

TEST(Recipes, LarsFollowsEachProgramsTable) {
  const Schedule tpu =
      planned("tpu", {.train_steps = 3558, .batch_size = 32768, .optimizer = "lars"}).schedule;
  EXPECT_NEAR(tpu.rate(100), 34 * (100.0 * 32768 / kImageNet) / 12, 1e-9);
  // The warm-up ends after step 469, and the decay then takes 3558 - 469 + 1 steps.
  EXPECT_NEAR(tpu.rate(2000), (34 - 1e-4) * std::pow(1 - 1531.0 / 3090, 2) + 1e-4, 1e-9);
  const Schedule official = planned("official", {.batch_size = 8192, .optimizer = "lars"}).schedule;
  EXPECT_NEAR(official.rate(100), 10.0 * 100 / 781, 1e-9);
  EXPECT_EQ(planned("official", {.batch_size = 32768, .optimizer = "lars"}).schedule.peak, 32);
}

TEST(Recipes, AnotherLengthStretchesTheScheduleUnlessItsEpochsAreGiven) {
  expect_drops(planned("tpu", {.train_epochs = 45, .batch_size = 256}, 25600).schedule, 0.1,
               {1500, 3000, 4000});
  expect_drops(planned("tpu", {.train_epochs = 0.9, .batch_size = 256}, 25600).schedule, 0.1, {30, 60, 80});
  expect_drops(
      planned("cifar10", {.train_epochs = 250, .decay_epochs = std::vector{100.0, 150.0}}, 12800).schedule,
      0.1, {10001, 15001});
}

TEST(Recipes, FastNeverWastesAStepAndSuitsTinySets) {
  for (int64_t steps : {1, 2, 7, 1000}) {
    const Schedule schedule = planned("fast", {.train_steps = steps}).schedule;
    for (int64_t step = 0; step < steps; ++step) EXPECT_GT(schedule.rate(step), 0) << step << " of " << steps;
    EXPECT_EQ(schedule.rate(steps), 0);
  }
  TrainConfig tiny = {.train_epochs = 3};
  settings_of(tiny).fill_defaults();
  const Optimization plan = plan_optimization(tiny, recipe_named("fast"), 10, 1);
  EXPECT_EQ(plan.batch_size, 8);
  EXPECT_LT(std::pow(tiny.batch_norm_decay.value_or(1), plan.total_steps), 1e-4);
}

TEST(Recipes, AnEvaluationEndsEachEpochWhenStepsDoNotDivideIt) {
  const Optimization plan = planned("fast", {.train_epochs = 3, .batch_size = 30}, 100);
  std::vector<int64_t> steps;
  for (int64_t step = 0; step <= plan.total_steps; ++step) {
    if (plan.evaluates_after(step)) steps.push_back(step);
  }
  EXPECT_EQ(steps, (std::vector<int64_t>{4, 7, 10}));
}

TEST(Recipes, AFlagThatWouldBeIgnoredIsRefused) {
  EXPECT_THAT(error_of([] { planned("fast", {.decay_epochs = std::vector{3.0}}); }),
              HasSubstr("needs --learning_rate_schedule steps"));
  EXPECT_THAT(error_of([] { planned("fast", {.train_epochs = 1, .train_steps = 1}); }),
              HasSubstr("not both"));
}

}  // namespace
}  // namespace resnet
