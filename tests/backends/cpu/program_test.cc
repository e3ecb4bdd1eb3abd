#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/everywhere.h"
#include "backends/cpu/memory_plan.h"
#include "backends/cpu/simd/target.h"
#include "backends/cpu/storage.h"
#include "core/random.h"
#include "support/errors.h"

namespace resnet {
namespace {

TEST(CpuProgram, PackedWeightsFollowEveryChangeOfAVariable) {
  const auto backend = make_cpu_backend();
  const Variable w = {"w", {DType::F32, {1, 1}}};
  Graph infer, doubling;
  infer.set_output("y", matmul(infer.input("x", {DType::F32, {kBatch, 1}}), infer.variable(w)));
  doubling.set_update(doubling.variable(w), doubling.variable(w) * 2);
  const auto small = backend->compile(infer, 1);
  const auto large = backend->compile(infer, 100000);
  const auto answer = [&] { return small->run({{"x", Tensor(DType::F32, {1, 1}, {10})}}).at("y").at(0); };

  backend->set_variable("w", Tensor(DType::F32, {1, 1}, {3}));
  EXPECT_EQ(answer(), 30);
  large->run({{"x", Tensor(DType::F32, {100000, 1})}});  // moves the arena
  EXPECT_EQ(answer(), 30);
  backend->compile(doubling, 1)->run({});
  EXPECT_EQ(answer(), 60);
  backend->set_variable("w", Tensor(DType::F32, {1, 1}, {5}));
  EXPECT_EQ(answer(), 50);
}

TEST(CpuProgram, SealingFreesOnlyWhatIsPacked) {
  const auto backend = make_cpu_backend();
  Graph graph;
  const Value x = graph.input("x", {DType::F32, {kBatch, 1}});
  graph.set_output("y", matmul(x, graph.variable({"w", {DType::F32, {1, 1}}})) +
                            x * graph.variable({"v", {DType::F32, {}}}));
  backend->set_variable("w", Tensor(DType::F32, {1, 1}, {3}));
  backend->set_variable("v", Tensor(DType::F32, {}, {4}));
  const auto warm = backend->compile(graph, 1), cold = backend->compile(graph, 2);
  const TensorMap one = {{"x", Tensor(DType::F32, {1, 1}, {10})}};
  warm->run(one);
  backend->seal();
  EXPECT_EQ(warm->run(one).at("y").at(0), 70);
  EXPECT_EQ(cold->run({{"x", Tensor(DType::F32, {2, 1}, {10, 20})}}).at("y").at(1), 140);
  EXPECT_THAT(error_of([&] { backend->get_variable("w"); }), HasSubstr("'w' has not been set"));
  EXPECT_THAT(error_of([&] { backend->compile(graph, 4); }), HasSubstr("has freed the model's variables"));
}

TEST(CpuProgram, LargePadsConcatenationsAndLeadingSumsAreSharedOut) {
  Case c;
  const Value x = c.normal({70, 3, 250});
  c.check({pad(x, {1, 2, 0}, {3, 0, 5}), concat({x, c.normal({70, 2, 250})}, 1), reduce_sum(x, {0}),
           reduce_max(x, {0})});
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuProgram, RunsAreBitExactHoweverThreadsAreScheduled) {
  Case c;
  c.batch = 9;
  const Value x = c.normal({kBatch, 31, 29, 18});
  const Value kernel = c.normal({3, 3, 18, 20});
  c.check_with_gradients(batch_norm_training(conv2d(x, kernel), c.normal({20}), c.normal({20}), 1e-5).output,
                         {x, kernel});
  const auto backend = make_cpu_backend({.threads = 5});
  const TensorMap first = run_case(*backend, c).outputs;
  for (int run = 0; run < 10; ++run) EXPECT_TRUE(close_to(run_case(*backend, c).outputs, first, 0));
}

TEST(CpuProgram, ABatchThatCannotFitIsRefusedBeforeAllocating) {
  Graph graph;
  graph.set_output("y", relu(graph.input("x", {DType::F32, {kBatch, 1 << 20}})));
  EXPECT_THAT(error_of([&] { make_cpu_backend()->compile(graph, 1 << 24); }),
              HasSubstr("--micro_batch_size"));
}

TEST(CpuProgram, MissingVariablesAndUnknownInstructionSetsAreNamed) {
  Case c;
  c.check({c.variable("absent", {2})});
  const auto backend = make_cpu_backend();
  EXPECT_THAT(error_of([&] { backend->compile(c.graph, 1)->run({}); }),
              HasSubstr("'absent' has not been set"));
  EXPECT_THAT(error_of([] { cpu::use_instruction_set("mmx"); }),
              HasSubstr("choose from " + cpu::instruction_sets().front()));
}

TEST(MemoryPlan, BuffersThatLiveAtOnceNeverOverlap) {
  for (uint64_t seed = 0; seed < 50; ++seed) {
    Random random({seed});
    std::vector<cpu::Lifetime> lifetimes(60);
    for (cpu::Lifetime& life : lifetimes) {
      life = {.size = 1 + random.below(100), .first = random.below(40)};
      life.last = life.first + random.below(12);
    }
    const int64_t size = cpu::pack_lifetimes(lifetimes);
    for (const cpu::Lifetime& a : lifetimes) {
      ASSERT_LE(a.offset + a.size, size);
      for (const cpu::Lifetime& b : lifetimes) {
        if (&a == &b || a.last < b.first || b.last < a.first) continue;
        ASSERT_TRUE(a.offset + a.size <= b.offset || b.offset + b.size <= a.offset) << "seed " << seed;
      }
    }
  }
}

TEST(MemoryPlan, NarrowElementsTakeLessRoomAndNeverOverwriteWideOnes) {
  constexpr int64_t kCount = 8 * 1024 + 1;
  cpu::Plan plan;
  cpu::Buffer* floats = plan.allocate(kCount);
  cpu::Buffer* bytes = plan.allocate(kCount, cpu::Element::U8);
  cpu::Buffer* halves = plan.allocate(kCount, cpu::Element::BF16);
  plan.add({.reads = {floats}, .writes = {halves, bytes}, .overwritable = {floats}});
  const cpu::MemoryPlan memory =
      cpu::plan_memory(plan, {.inputs = {{"x", floats}}, .outputs = {{"bytes", bytes}, {"halves", halves}}});
  EXPECT_EQ(bytes->bytes(), kCount);
  EXPECT_EQ(halves->bytes(), 2 * kCount);
  EXPECT_LT(memory.arena, kCount * (4 + 2 + 1) + 8 * cpu::kBlockBytes);

  const cpu::Storage arena(memory.arena);
  for (cpu::Buffer& buffer : plan.buffers) {
    ASSERT_EQ(buffer.offset % cpu::kBlockBytes, 0);
    ASSERT_LE(buffer.offset + buffer.bytes() + cpu::kBlockBytes, memory.arena);
    buffer.data = arena.at(buffer.offset);
    std::fill_n(buffer.data_as<int8_t>(), buffer.bytes(), cpu::bytes_of(buffer.element));
  }
  for (const cpu::Buffer& buffer : plan.buffers) {
    const int8_t* first = buffer.data_as<int8_t>();
    EXPECT_EQ(std::count(first, first + buffer.bytes(), cpu::bytes_of(buffer.element)), buffer.bytes());
  }
}

TEST(MemoryPlan, AChainNeedsRoomForTwoLinks) {
  std::vector<cpu::Lifetime> chain(20);
  for (int64_t i = 0; i < 20; ++i) chain[i] = {.size = 8, .first = i, .last = i + 1};
  EXPECT_EQ(cpu::pack_lifetimes(chain), 16);
}

}  // namespace
}  // namespace resnet
