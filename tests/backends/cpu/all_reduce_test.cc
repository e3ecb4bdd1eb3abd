#include "backends/cases/case.h"
#include "backends/cpu/cpu_backend.h"

namespace resnet {
namespace {

// Two ranks, of which the other always gives the same values as this one.
class TwinRanks : public Group {
 public:
  int size() const override { return 2; }
  std::function<void()> start_sum(std::span<float> values) override {
    ++sums;
    return [values] {
      for (float& value : values) value *= 2;
    };
  }

  int sums = 0;
};

// Such a program caches what depends on variables alone. A rank that skipped a sum would hang the others.
TEST(CpuAllReduce, AProgramWithoutUpdatesSumsInEveryRun) {
  TwinRanks ranks;
  const auto backend = make_cpu_backend({.threads = 1, .group = &ranks});
  Graph graph;
  const Value weight = all_reduce(graph.variable({"w", {DType::F32, {1}}}) + 1);
  graph.set_output("y", all_reduce(graph.input("x", {DType::F32, {kBatch}}) * weight) + 1);
  backend->set_variable("w", Tensor(DType::F32, {1}, {4}));
  const auto program = backend->compile(graph, 1);
  for (const double x : {1, 3}) {
    ranks.sums = 0;
    EXPECT_EQ(program->run({{"x", Tensor(DType::F32, {1}, {x})}}).at("y").at(0), 20 * x + 1);
    EXPECT_EQ(ranks.sums, 2);
  }
}

}  // namespace
}  // namespace resnet
