// The oracle against values worked out by hand, and the tools that compare other back ends with it.
#include <cmath>
#include <set>

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "graph/operator.h"
#include "graph/passes.h"

namespace resnet {
namespace {

testing::AssertionResult gives(Case& c, Value value, const std::vector<double>& expected) {
  c.graph.set_output("y", value);
  const Tensor y = run_case(*make_reference_backend(c.replicas), c).outputs.at("y");
  return close_to(y, Tensor(value.dtype(), y.shape(), expected), 1e-7);
}

TEST(OperatorCases, RunAndUseEveryOperator) {
  std::set<Op> used;
  const auto backend = make_reference_backend();
  for (const NamedCase& named : operator_cases()) {
    Case c;
    named.build(c);
    EXPECT_TRUE(matches_reference(*backend, c)) << named.name;
    const Graph live = prune(c.graph);
    for (const Node& node : live.nodes()) used.insert(node.op);
  }
  for (const Operator& row : all_operators()) EXPECT_TRUE(used.contains(row.op)) << row.name;
}

TEST(CloseTo, SeesEveryKindOfDifference) {
  const auto row = [](double last, DType dtype = DType::F32) { return Tensor(dtype, {3}, {1, 1e9, last}); };
  EXPECT_TRUE(close_to(row(1.00001), row(1), 1e-5));
  EXPECT_TRUE(close_to(row(NAN), row(NAN), 0));
  EXPECT_FALSE(close_to(row(1.0001), row(1), 1e-5));
  EXPECT_FALSE(close_to(row(NAN), row(1), 1));
  EXPECT_FALSE(close_to(row(1), row(NAN), 1));
  EXPECT_FALSE(close_to(row(1e30), row(INFINITY), 1));
  EXPECT_FALSE(close_to(row(2, DType::I32), row(1, DType::I32), 1));
  EXPECT_FALSE(close_to(row(1, DType::F64), row(1), 1));
  EXPECT_FALSE(close_to(row(1).reshaped({1, 3}), row(1), 1));
  EXPECT_FALSE(close_to(TensorMap{}, {{"y", row(1)}}, 1));
  EXPECT_FALSE(close_to({{"y", row(1)}}, TensorMap{}, 1));
}

TEST(Reference, MovesElementsAsNumPyDoes) {
  Case c;
  const Value x = c.given({2, 3}, {1, 2, 3, 4, 5, 6});
  EXPECT_TRUE(gives(c, x - c.given({2, 1}, {1, 10}), {0, 1, 2, -6, -5, -4}));
  EXPECT_TRUE(gives(c, transpose(reshape(x, {2, 1, 3}), {2, 0, 1}), {1, 4, 2, 5, 3, 6}));
  EXPECT_TRUE(gives(c, pad(slice(x, {1, 1}, {1, 2}), {1, 0}, {0, 1}), {0, 0, 0, 5, 6, 0}));
  EXPECT_TRUE(gives(c, concat({x, reduce_sum(x, {1}, true)}, 1), {1, 2, 3, 6, 4, 5, 6, 15}));
  EXPECT_TRUE(gives(c, matmul(x, x, false, true), {14, 32, 32, 77}));
  EXPECT_TRUE(gives(c, one_hot(c.given({3}, {1, 2, -1}, DType::I32), 2), {0, 1, 0, 0, 0, 0}));
}

TEST(Reference, NanWinsAndTiesGoToTheLowerIndex) {
  Case c;
  const Value x = c.given({5}, {3, INFINITY, NAN, 3, -1});
  EXPECT_TRUE(gives(c, top_k(x, 4).indices, {2, 1, 0, 3}));
  EXPECT_TRUE(gives(c, reduce_max(x), {NAN}));
  EXPECT_TRUE(gives(c, relu(x), {3, INFINITY, NAN, 3, 0}));
  EXPECT_TRUE(gives(c, minimum(scalar_like(x, 0), x), {0, 0, NAN, 0, -1}));
}

TEST(Reference, RoundsEachResultToItsType) {
  Case c;
  EXPECT_TRUE(gives(c, c.given({}, {256}, DType::BF16) + 1 + 1, {256}));
}

TEST(Reference, ReplicasSplitTheBatchAndSumAcrossIt) {
  Case c = {.batch = 2, .replicas = 2};
  const Value x = c.given({kBatch}, {1, 2, 3, 4});
  EXPECT_TRUE(gives(c, x + all_reduce(reduce_sum(x)), {11, 12, 13, 14}));
  EXPECT_TRUE(gives(c, reduce_sum(x), {3}));
}

}  // namespace
}  // namespace resnet
