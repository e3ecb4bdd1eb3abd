#include <cmath>

#include "core/dtype.h"
#include "core/machine.h"
#include "core/shape.h"
#include "core/thread_model.h"
#include "core/thread_pool.h"
#include "support/errors.h"
#include "support/files.h"

namespace resnet {
namespace {

TEST(Tensor, RefusesAbsurdShapesWrongTypesAndIndicesOutOfRange) {
  EXPECT_THAT(error_of([] { return Tensor(DType::U8, {1 << 30, 1 << 30, 1 << 30}); }), HasSubstr("2^48"));
  EXPECT_THAT(error_of([] { return Tensor(DType::U8, {kBatch, 2}); }), HasSubstr("[batch, 2]"));
  EXPECT_THAT(error_of([] { Tensor(DType::U8, {2}).values<float>(); }),
              HasSubstr("U8 tensor was read as F32"));
  EXPECT_THAT(error_of([] { Tensor(DType::U8, {2}).at(2); }), HasSubstr("outside"));
}

TEST(DType, EveryHalfValueSurvivesARoundTrip) {
  for (uint32_t bits = 0; bits <= 0xFFFF; ++bits) {
    ASSERT_TRUE(std::isnan(from_f16(bits)) || to_f16(from_f16(bits)) == bits) << bits;
    ASSERT_TRUE(std::isnan(from_bf16(bits)) || to_bf16(from_bf16(bits)) == bits) << bits;
  }
}

TEST(DType, RoundsToNearestEvenAndSaturates) {
  EXPECT_EQ(round_to(DType::F16, 2049), 2048);
  EXPECT_EQ(round_to(DType::F16, 2051), 2052);
  EXPECT_EQ(round_to(DType::F16, 65519), 65504);
  EXPECT_EQ(round_to(DType::F16, 65520), INFINITY);
  EXPECT_EQ(round_to(DType::F16, 0x1.8p-24), 0x1p-23);
  EXPECT_EQ(round_to(DType::BF16, 257), 256);
  EXPECT_EQ(round_to(DType::BF16, 259), 260);
  EXPECT_EQ(round_to(DType::U8, 300), 255);
  EXPECT_EQ(round_to(DType::I32, -2.9), -2);
  EXPECT_EQ(round_to(DType::I32, NAN), 0);
}

TEST(ThreadPool, RunsEveryTaskOnceInEveryLoop) {
  ThreadPool pool(4);
  std::vector<int> runs(9);
  for (int loop = 0; loop < 900; ++loop)
    pool.for_each(loop % 9 + 1, [&](int64_t task, int) { ++runs[task]; });
  EXPECT_THAT(runs, testing::ElementsAre(900, 800, 700, 600, 500, 400, 300, 200, 100));
}

// All threads but one are held up in a task until the rest of the loop is done.
TEST(ThreadPool, FarSharesAreTakenOverToo) {
  constexpr int kThreads = 12, kTasksEach = 3;
  ThreadPool pool(kThreads);
  std::atomic<int> done = 0;
  pool.for_each(kThreads * kTasksEach, [&](int64_t task, int) {
    const bool is_held_up = task % kTasksEach == 0 && task < (kThreads - 1) * kTasksEach;
    while (is_held_up && done < kThreads * kTasksEach - (kThreads - 1)) std::this_thread::yield();
    ++done;
  });
  EXPECT_EQ(done, kThreads * kTasksEach);
}

TEST(ThreadModel, SchedulesSharesAndThenHelps) {
  EXPECT_EQ(model_loop(std::vector{5.0}, 16).seconds(), 5);
  EXPECT_EQ(model_loop(std::vector{1.0, 2.0, 3.0}, 1).seconds(), 6);
  EXPECT_EQ(model_loop(std::vector{1.0, 2.0, 3.0}, 16).running, 3);
  EXPECT_EQ(model_loop(std::vector(5, 1.0), 4).running, 2);
  // The second thread does its own two, and then the first one's second.
  EXPECT_EQ(model_loop(std::vector{4.0, 3.0, 1.0, 1.0}, 2).running, 5);
  EXPECT_DOUBLE_EQ(model_loop(std::vector(2, 1.0), 16).handover, 3e-6);
}

TEST(ThreadPool, PassesOnAnErrorAndStaysUsable) {
  ThreadPool pool(3);
  const auto fail_once = [](int64_t task, int) {
    if (task == 5) throw Error("five");
  };
  EXPECT_EQ(error_of([&] { pool.for_each(8, fail_once); }), "five");
  EXPECT_EQ(error_of([&] { pool.for_each(5, fail_once); }), "no error");
}

TEST(CoreCaches, AreThoseOfDataOnTheFirstTwoLevels) {
  const TempDir root;
  EXPECT_EQ(core_caches(root.path()).l2_bytes, CoreCaches().l2_bytes);
  int index = 0;
  for (const auto& [level, type, size] : {std::tuple("1\n", "Data\n", "48K\n"),
                                          {"1\n", "Instruction\n", "64K\n"},
                                          {"2\n", "Unified\n", "1280K\n"},
                                          {"3\n", "Unified\n", "32768K\n"}}) {
    const std::string folder = "index" + std::to_string(index++);
    root.write(folder + "/level", level);
    root.write(folder + "/type", type);
    root.write(folder + "/size", size);
  }
  EXPECT_EQ(core_caches(root.path()).l1_bytes, 48 << 10);
  EXPECT_EQ(core_caches(root.path()).l2_bytes, 1280 << 10);
}

TEST(Cgroups, TheTightestAncestorCountsInVersion2) {
  const TempDir root;
  root.write("job/cpu.max", "250000 100000\n");
  root.write("job/step/cpu.max", "max 100000\n");
  root.write("job/memory.max", "max\n");
  root.write("job/step/memory.max", "1000\n");
  const CgroupLimits limits = cgroup_limits(root.write("membership", "0::/job/step\n"), root.path());
  EXPECT_EQ(limits.cores, 2.5);
  EXPECT_EQ(limits.memory_bytes, 1000);
}

TEST(Cgroups, AContainersGroupIsFoundAtTheRootInVersion1) {
  const TempDir root;
  const std::string membership =
      root.write("membership", "3:cpu,cpuacct:/docker/abc\n2:memory:/docker/abc\n");
  root.write("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "-1\n");
  EXPECT_EQ(cgroup_limits(membership, root.path()).cores, std::nullopt);
  root.write("cpu,cpuacct/cpu.cfs_quota_us", "300000\n");
  EXPECT_EQ(cgroup_limits(membership, root.path()).cores, 3);
}

}  // namespace
}  // namespace resnet
