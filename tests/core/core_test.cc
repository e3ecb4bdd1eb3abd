#include <cmath>

#include "core/dtype.h"
#include "core/machine.h"
#include "core/shape.h"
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
