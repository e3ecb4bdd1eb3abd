#include "graph/graph.h"

#include <cmath>

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "core/random.h"
#include "graph/passes.h"
#include "graph/trace.h"
#include "support/errors.h"

namespace resnet {
namespace {

using enum DType;

#define EXPECT_REFUSED(expression, message) EXPECT_THAT(error_of([&] { expression; }), HasSubstr(message))

class Shapes : public testing::Test {
 protected:
  Value of(const Shape& shape, DType dtype = F32) {
    return graph_.input(std::to_string(graph_.value_count()), {dtype, shape});
  }
  Graph graph_;
};

TEST_F(Shapes, FollowTheBatchThroughLayers) {
  const Value images = of({kBatch, 224, 112, 3});
  EXPECT_EQ(same_padding(images, 7, 2), (Padding{2, 3, 2, 3}));
  const Value stem = conv2d(images, of({7, 7, 3, 64}), {2, same_padding(images, 7, 2)});
  EXPECT_EQ(max_pool(stem, {3, 2, same_padding(stem, 3, 2)}).shape(), (Shape{kBatch, 56, 28, 64}));
  EXPECT_EQ(reduce_mean(stem, {1, -2}, true).shape(), (Shape{kBatch, 1, 1, 64}));
  EXPECT_EQ(matmul(of({kBatch, 5}), of({kBatch, 7}), true).shape(), (Shape{5, 7}));
}

TEST_F(Shapes, ErrorsShowTheOperatorAndWhatItGot) {
  EXPECT_REFUSED(of({kBatch, 3}) + of({4}), "add(F32[batch, 3], F32[4]): expected shapes that broadcast");
  EXPECT_REFUSED(of({kBatch}) + of({4}), "broadcast");
  EXPECT_REFUSED(of({3}) * of({3}, I32), "one element type");
  EXPECT_REFUSED(of({3}, I32) / of({3}, I32), "floats");
  EXPECT_REFUSED(of({3}, U8) + 1, "cast first");
  EXPECT_REFUSED(of({3}, I32) * 0.5, "0.5 is no I32 value");
  EXPECT_REFUSED(select(of({3}), of({3}), of({3})), "a Bool");
  EXPECT_REFUSED(cast(of({3}), I64), "I64");
  EXPECT_REFUSED(of({3, 0}), "positive sizes");
  EXPECT_REFUSED(of({1 << 30, 1 << 30}), "2^48");
}

TEST_F(Shapes, ImpossibleRearrangementsAreRefused) {
  const Value x = of({kBatch, 4, 6});
  EXPECT_REFUSED(reduce_sum(x, {3}), "axis 3 is outside the shape [batch, 4, 6]");
  EXPECT_REFUSED(reduce_sum(x, {1, -2}), "distinct axes");
  EXPECT_REFUSED(reshape(x, {kBatch, 25}), "can become [batch, 25]");
  EXPECT_REFUSED(reshape(x, {24}), "can become [24]");
  EXPECT_REFUSED(broadcast_to(x, {kBatch, 1, 6}), "can become");
  EXPECT_REFUSED(transpose(x, {0, 1, 1}), "permutation");
  EXPECT_REFUSED(slice(x, {0, 2, 0}, {kBatch, 3, 6}), "inside the tensor");
  EXPECT_REFUSED(slice(x, {0, 0, 0}, {1, 4, 6}), "inside the tensor");
  EXPECT_REFUSED(pad(x, {1, 0, 0}, {0, 0, 0}), "none on the batch axis");
  EXPECT_REFUSED(pad(x, {0, -1, 0}, {0, 0, 0}), "zero or more");
  EXPECT_REFUSED(concat({x, x}, 0), "not the batch");
  EXPECT_REFUSED(concat({x, of({kBatch, 5, 7})}, 1), "differ only along the axis");
  EXPECT_REFUSED(concat({}, 0), "at least one input");
  EXPECT_REFUSED(top_k(x, 7), "k = 7");
  EXPECT_REFUSED(one_hot(x, 3), "I32 indices");
}

TEST_F(Shapes, ImpossibleLayersAreRefused) {
  const Value x = of({kBatch, 4, 6, 3});
  EXPECT_REFUSED(conv2d(x, of({3, 3, 5, 8})), "input 2 to be F32[3, 3, 3, 8]");
  EXPECT_REFUSED(conv2d(x, of({5, 5, 3, 8})), "5x5 window to fit");
  EXPECT_REFUSED(conv2d(x, of({3, 3, 3, 8}), {.stride = 0}), "stride");
  EXPECT_REFUSED(conv2d(of({4, 6, 3}), of({3, 3, 3, 8})), "not [4, 6, 3]");
  EXPECT_REFUSED(max_pool(x, {2, 2, {2, 0, 0, 0}}), "padding smaller than the window");
  EXPECT_REFUSED(matmul(of({2, 3}), of({2, 3})), "equal inner sizes");
  EXPECT_REFUSED(batch_norm_training(x, of({3}), of({4}), 1e-5), "input 3 to be F32[3]");
  EXPECT_REFUSED(batch_norm_training(x, of({3}), of({3}), 0), "positive epsilon");
  EXPECT_REFUSED(softmax_cross_entropy(of({kBatch, 3}), of({kBatch, 4})), "one shape");
}

TEST(Graph, RefusesForeignValuesAndBadUpdates) {
  Graph graph;
  Graph other;
  const Value weight = graph.variable({"layer/weight", {F32, {3}}});
  EXPECT_REFUSED(weight + other.scalar(1), "another graph");
  EXPECT_REFUSED(weight + Value(), "empty Value");
  EXPECT_REFUSED(weight + graph.input("x", {F32, {2}}), "in layer: add(");
  EXPECT_REFUSED(graph.input("x", {I32, {2}}), "input 'x' is F32[2], not I32[2]");
  EXPECT_REFUSED(graph.variable({"per_example", {F32, {kBatch}}}), "does not depend on the batch");
  EXPECT_REFUSED(graph.set_update(-weight, weight), "only a variable");
  EXPECT_REFUSED(graph.set_update(weight, graph.scalar(1)), "cannot become F32[]");
  graph.set_update(weight, -weight);
  EXPECT_REFUSED(graph.set_update(weight, weight), "updated twice");
  EXPECT_EQ(error_of([&] { verify(graph); }), "no error");
}

TEST(Verifier, NamesTheBadNode) {
  Graph graph;
  exp(-graph.variable({"layer/weight", {F32, {3}}}));
  // Only a faulty pass could do these things.
  auto& negation = const_cast<Node&>(graph.nodes()[1]);
  negation.op = Op::IsFinite;
  EXPECT_REFUSED(verify(graph), "node 1 (is_finite in 'layer'): its recorded types are wrong");
  negation.inputs = {2};
  EXPECT_REFUSED(verify(graph), "value 2 is used before it is computed");
}

TEST(Verifier, RefusesAnUpdateOfAFrozenVariable) {
  Graph graph;
  const Value weight = graph.variable({.name = "weight", .frozen = true});
  graph.set_update(weight, -weight);
  EXPECT_REFUSED(verify(graph), "'weight' is frozen");
}

TEST(Passes, PruneKeepsOnlyWhatOutputsAndUpdatesNeed) {
  Case c;
  exp(c.normal({2}) * c.variable("unused", {2}));
  c.graph.set_update(c.variable("overwritten", {}), c.graph.scalar(1));
  c.check({c.normal({kBatch}) * c.graph.add(Op::BatchSize, {})});
  const Graph pruned = prune(c.graph);
  EXPECT_EQ(pruned.nodes().size(), 5);
  EXPECT_EQ(pruned.inputs().size(), 1);
  ASSERT_EQ(pruned.variables().size(), 1);
  EXPECT_EQ(pruned.variables()[0].name, "overwritten");
  const Graph bound = bind_batch(c.graph, 7);
  EXPECT_EQ(bound.type(bound.outputs().begin()->second).shape, Shape{7});
  EXPECT_REFUSED(bind_batch(c.graph, 0), "at least one example");
}

TEST(Scopes, NameTheirVariablesAndShareThem) {
  Graph graph;
  Trace trace = {graph};
  const Scope block = Scope(trace) / "stage1" / "block2";
  const Value kernel = block.variable("kernel", {2, 3}, {}, Role::Kernel);
  EXPECT_EQ(graph.variable_id("stage1/block2/kernel"), kernel.id());
  EXPECT_EQ(block.variable("kernel", {2, 3}, {}, Role::Kernel).id(), kernel.id());
  EXPECT_REFUSED(block.variable("kernel", {3, 2}, {}, Role::Kernel), "a scope of its own");
  EXPECT_REFUSED(block / "", "needs a name");
  EXPECT_FALSE(block.training());
}

TEST(Scopes, FreezeAllBelowThemAndNothingBeside) {
  Graph graph;
  Trace trace = {.graph = graph, .training = true, .frozen_scopes = {"stage1"}};
  const Scope root(trace);
  for (const Scope& scope :
       {root / "stage1" / "norm", root / "stage10", (root / "head").freeze() / "norm", root / "head"}) {
    const Value gamma = scope.variable("gamma", {2}, {}, Role::NormScale);
    scope.track_average(scope.variable("mean", {2}, {}, Role::Statistic), gamma, 0.9);
  }
  std::vector<std::string> trainable;
  for (const Variable& variable : graph.variables()) {
    if (variable.trainable()) trainable.push_back(variable.name);
  }
  EXPECT_THAT(trainable, testing::ElementsAre("stage10/gamma", "head/gamma"));
  ASSERT_EQ(trace.averages.size(), 2);
  EXPECT_EQ(trace.averages[0].variable.id(), graph.variable_id("stage10/mean"));
}

struct Sample {
  double mean = 0, deviation = 0, extreme = 0;

  explicit Sample(const Tensor& tensor) {
    for (float value : tensor.values<float>()) {
      mean += value / static_cast<double>(tensor.size());
      deviation += value * value / static_cast<double>(tensor.size());
      extreme = std::max<double>(extreme, std::fabs(value));
    }
    deviation = std::sqrt(deviation - mean * mean);
  }
};

TEST(Scopes, RandomValuesDependOnKeyScopeAndExampleAlone) {
  Graph graph;
  Trace trace = {graph};
  const Scope root(trace);
  graph.set_output("first", (root / "a").random_uniform({kBatch, 10000}));
  graph.set_output("again", (root / "a").random_uniform({kBatch, 10000}));
  graph.set_output("beside", (root / "b").random_uniform({kBatch, 10000}));
  const auto backend = make_reference_backend();
  const auto draw = [&](double seed, double step, const std::vector<double>& rows) {
    return backend->compile(graph, std::ssize(rows))
        ->run({{kRandomKeyInput, Tensor(I32, {2}, {seed, step})},
               {kExampleIndexInput, Tensor(I32, {std::ssize(rows)}, rows)}});
  };
  const TensorMap base = draw(1, 2, {5});
  const double first = base.at("first").at(0);
  EXPECT_EQ(draw(1, 2, {4, 5}).at("first").at(10000), first);
  EXPECT_THAT((std::vector{base.at("again").at(0), base.at("beside").at(0), draw(3, 2, {5}).at("first").at(0),
                           draw(1, 3, {5}).at("first").at(0), draw(1, 2, {6}).at("first").at(0)}),
              testing::Not(testing::Contains(first)));
  const Sample sample(base.at("first"));
  EXPECT_NEAR(sample.mean, 0.5, 0.01);
  EXPECT_NEAR(sample.deviation, std::sqrt(1.0 / 12), 0.01);
  EXPECT_LT(sample.extreme, 1);
}

// Random123's known answers.
TEST(Threefry, GivesThePublishedVectors) {
  using Words = std::array<uint32_t, 2>;
  EXPECT_EQ(threefry({0, 0}, {0, 0}), (Words{0x6b200159, 0x99ba4efe}));
  EXPECT_EQ(threefry({~0U, ~0U}, {~0U, ~0U}), (Words{0x1cb996fc, 0xbb002be7}));
  EXPECT_EQ(threefry({0x13198a2e, 0x03707344}, {0x243f6a88, 0x85a308d3}), (Words{0xc4923a9c, 0x483df7a0}));
}

Tensor initialized(Initializer::Kind kind, const std::string& name = "kernel", uint64_t seed = 1) {
  return initial_value({name, {F32, {200, 500}}, {kind, 0.5}}, seed);
}

TEST(Initializers, HaveTheStatedSpread) {
  using enum Initializer::Kind;
  EXPECT_EQ(initialized(Constant).at(99999), 0.5);
  for (const auto kind : {Normal, TruncatedNormal, Uniform}) {
    const Sample sample(initialized(kind));
    EXPECT_NEAR(sample.mean, 0, 0.005);
    EXPECT_NEAR(sample.deviation, kind == Uniform ? 0.5 / std::sqrt(3) : 0.5, 0.005);
  }
  EXPECT_GT(Sample(initialized(Normal)).extreme, 1.75);
  EXPECT_NEAR(Sample(initialized(TruncatedNormal)).extreme, 2 * 0.5 / 0.8796, 0.001);
  EXPECT_NEAR(Sample(initialized(Uniform)).extreme, 0.5, 0.001);
}

TEST(Initializers, DependOnSeedAndNameAlone) {
  const auto kind = Initializer::Kind::Normal;
  EXPECT_TRUE(close_to(initialized(kind), initialized(kind), 0));
  EXPECT_NE(initialized(kind, "other").at(0), initialized(kind).at(0));
  EXPECT_NE(initialized(kind, "kernel", 2).at(0), initialized(kind).at(0));
}

}  // namespace
}  // namespace resnet
