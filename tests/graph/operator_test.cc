// The table of operators, and the passes that read it.
#include "graph/operator.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numbers>
#include <set>

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "graph/mixed_precision.h"
#include "graph/passes.h"
#include "graph/serialize.h"
#include "resnet/activations.h"

namespace resnet {
namespace {

int64_t count_of(const Graph& graph, Op op) { return std::ranges::count(graph.nodes(), op, &Node::op); }

// A model function that calls it can then resume a run whose graph has the formula.
TEST(Operators, GeluTanhDecomposesIntoTheFormulaThatEarlierReleasesStored) {
  const auto spelt_out = [](Value (*activation)(Value)) {
    Graph graph;
    graph.set_output("y", activation(graph.input("x", {DType::F32, {kBatch, 3}})));
    return serialize(decompose(graph, std::span<const Op>()));
  };
  EXPECT_EQ(spelt_out(gelu_tanh), spelt_out([](Value x) {
              constexpr double kRootOfTwoOverPi = std::numbers::sqrt2 * std::numbers::inv_sqrtpi;
              return x * sigmoid(2 * kRootOfTwoOverPi * (x + 0.044715 * (x * x * x)));
            }));
}

TEST(Operators, EachHasOneRowAndItsOwnName) {
  for (const Operator& row : all_operators()) {
    EXPECT_EQ(&operator_of(row.op), &row) << row.name;
    EXPECT_EQ(&operator_named(row.name), &row) << row.name;
    EXPECT_NE(row.types, nullptr) << row.name;
  }
}

// Back ends fuse these into formulas, and their gradients are summed over what was broadcast.
TEST(Operators, ThoseMarkedElementwiseGiveTheBroadcastShapeOfTheirInputs) {
  std::set<Op> seen;
  for (const NamedCase& named : operator_cases()) {
    Case c;
    named.build(c);
    for (const Node& node : std::vector(c.graph.nodes())) {
      if (!is_elementwise(node.op)) continue;
      seen.insert(node.op);
      Value sum = c.graph.scalar(0);
      for (ValueId input : node.inputs) sum = sum + cast(c.graph.value(input), DType::F32);
      EXPECT_EQ(c.graph.type(node.outputs[0]).shape, sum.shape()) << name_of(node.op);
    }
  }
  EXPECT_THAT(seen, testing::IsSupersetOf({Op::Neg, Op::Select, Op::ReluGrad, Op::Cast}));
  EXPECT_FALSE(is_elementwise(Op::AllReduce));
}

class Decomposition : public testing::TestWithParam<NamedCase> {};

TEST_P(Decomposition, MatchesTheReferenceKernel) {
  Case c;
  GetParam().build(c);
  const Outcome expected = run_case(*make_reference_backend(), c);
  c.graph = decompose(c.graph, std::span<const Op>());
  for (const Node& node : c.graph.nodes())
    EXPECT_EQ(operator_of(node.op).decomposition, nullptr) << name_of(node.op);
  const Outcome actual = run_case(*make_reference_backend(), c);
  EXPECT_TRUE(close_to(actual.outputs, expected.outputs, c.tolerance));
  EXPECT_TRUE(close_to(actual.variables, expected.variables, c.tolerance));
}
INSTANTIATE_TEST_SUITE_P(All, Decomposition, testing::ValuesIn(operator_cases()), case_name);

TEST(Decompose, ReplacesOnlyTheNodesThatLackAKernel) {
  Case c;
  c.check({rsqrt(c.normal({2})), rsqrt(c.normal({3})), exp(c.normal({3}))});
  const Graph graph = decompose(
      c.graph, [](const Graph& from, const Node& node) { return from.type(node.outputs[0]).shape[0] == 2; });
  EXPECT_EQ(count_of(graph, Op::Rsqrt), 1);
  EXPECT_EQ(count_of(graph, Op::Sqrt), 1);
  EXPECT_EQ(count_of(graph, Op::Exp), 1);
}

TEST(Decompose, PrecedesMixedPrecisionForAnOperatorThatStatesNoPrecision) {
  Case c;
  c.check({is_finite(rsqrt(c.normal({kBatch, 2})))});
  const Graph graph = with_mixed_precision(c.graph, DType::BF16);
  EXPECT_EQ(count_of(graph, Op::IsFinite), 0);
  EXPECT_EQ(count_of(graph, Op::Rsqrt), 1);
}

TEST(AsSingleReplica, GivesEachExampleTheAnswerThatOneDeviceGives) {
  Case c = {.batch = 2, .replicas = 2};
  c.graph.set_output("y", all_reduce(c.given({kBatch}, {1, 2, 30, 40})));
  const auto answers = [&] { return run_case(*make_reference_backend(2), c).outputs.at("y"); };
  EXPECT_TRUE(close_to(answers(), Tensor(DType::F32, {4}, {31, 42, 31, 42}), 0));
  c.graph = as_single_replica(c.graph);
  EXPECT_TRUE(close_to(answers(), Tensor(DType::F32, {4}, {1, 2, 30, 40}), 0));
}

}  // namespace
}  // namespace resnet
