// Plans for more threads than the machine has: their stages, their shared weights, and where threads go.
#include <gmock/gmock.h>

#include "backends/cpu/kernels/conv/sharing.h"
#include "backends/cpu/placement.h"
#include "backends/cpu/stages.h"
#include "backends/cpu/weight_cache.h"

namespace resnet::cpu {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;

std::map<std::string, int64_t> stages_by_kernel(Plan& plan) {
  assign_stages(plan.steps, /*threads=*/16, 0);
  std::map<std::string, int64_t> stages;
  for (const Step& step : plan.steps) stages[step.kernel] = step.stage;
  return stages;
}

TEST(Stages, HoldStepsThatDoNotDependOnOneAnother) {
  Plan plan;
  for (const std::string chain : {"a", "b"}) {
    Buffer* between = plan.allocate(1);
    plan.add({.kernel = chain + "1", .writes = {between}});
    plan.add({.kernel = chain + "2", .reads = {between}, .writes = {plan.allocate(1)}});
  }
  EXPECT_EQ(stages_by_kernel(plan),
            (std::map<std::string, int64_t>{{"a1", 0}, {"b1", 0}, {"a2", 1}, {"b2", 1}}));
}

TEST(Stages, AVariableIsOverwrittenOnlyAfterItWasRead) {
  Plan plan;
  Buffer old = {.size = 1, .home = Buffer::Home::Variable, .variable = "w"};
  Buffer next = old;
  plan.add({.kernel = "read", .reads = {&old}, .writes = {plan.allocate(1)}});
  plan.add({.kernel = "update", .writes = {&next}});
  EXPECT_EQ(stages_by_kernel(plan), (std::map<std::string, int64_t>{{"read", 0}, {"update", 1}}));
}

TEST(Stages, NothingJoinsOrPassesAnExchangeBetweenRanks) {
  Plan plan;
  plan.add({.kernel = "before", .writes = {plan.allocate(1)}});
  plan.add({.kernel = "exchange", .collective = true});
  plan.add({.kernel = "after", .writes = {plan.allocate(1)}});
  EXPECT_EQ(stages_by_kernel(plan),
            (std::map<std::string, int64_t>{{"before", 0}, {"exchange", 1}, {"after", 2}}));
}

TEST(Sharing, GivesEveryThreadATaskOfALargeProduct) {
  // The kernel's gradient in ResNet-50's last stage, which two threads cut into four.
  const auto parts_for = [](int threads) {
    return share_out(threads, {1568}, {2048, kBlock, 1, 4}, {512, kBlock}, {1, 12, 12, 64});
  };
  EXPECT_EQ(parts_for(2), (Parts{1, 4, 1}));
  for (const int threads : {12, 16, 48, 64}) {
    const Parts parts = parts_for(threads);
    const int64_t tasks = parts.results * parts.depth * parts.filters;
    EXPECT_GE(tasks * 10, round_up(tasks, threads) * 9) << threads;
  }
}

TEST(WeightCache, HoldsEqualBuffersOnceAndOutlivesTheirFirstProgram) {
  WeightCache cache;
  std::array<Buffer, 4> buffers;
  buffers.fill({.size = 100});
  const auto key = [&](size_t index) { return reinterpret_cast<const Program*>(&buffers[index]); };
  const auto fill = [&](size_t first, std::array<float, 2> values) {
    WeightCache::Filling filling(cache, 2 * buffers[0].footprint());
    for (size_t i = 0; i < values.size(); ++i) {
      Buffer* buffer = &buffers[first + i];
      filling.add({&buffer, 1}, [&] { buffer->data[99] = values[i]; });
    }
    std::move(filling).keep_for(key(first));
  };
  fill(0, {1, 2});
  fill(2, {1, 3});
  EXPECT_EQ(buffers[2].data, buffers[0].data);
  EXPECT_EQ(buffers[1].data[99], 2);
  cache.erase(key(0));
  EXPECT_EQ(buffers[2].data[99], 1);
  EXPECT_EQ(buffers[3].data[99], 3);
}

TEST(Placement, KeepsNeighboursOnOneLastCacheOrNode) {
  const Place first = {0, 1, 2}, second = {3, 4, 5};
  for (const char* machine : {"package:1 l3:2 core:3 pu:1", "package:2 [numa] core:3 pu:1"})
    EXPECT_THAT(places_for(6, machine), ElementsAre(first, first, first, second, second, second)) << machine;
}

TEST(Placement, LeavesThreadsFreeWhereItHasNothingToGain) {
  EXPECT_THAT(places_for(6, "package:1 l3:1 core:6 pu:1"), IsEmpty());
  EXPECT_THAT(places_for(4, "package:2 l3:1 core:3 pu:1"), IsEmpty());
}

}  // namespace
}  // namespace resnet::cpu
