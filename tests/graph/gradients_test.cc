#include "graph/gradients.h"

#include <algorithm>
#include <cmath>

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "resnet/activations.h"
#include "resnet/transformer.h"
#include "support/errors.h"

namespace resnet {
namespace {

using Values = std::vector<Value>;
using Function = std::function<Value(const Values&)>;

// The worst error of the gradient of a random weighting of `f`, by every element of every argument, against
// central differences. With several replicas, the derivative is that of the sum of their losses.
double gradient_error(const Function& f, const std::vector<Shape>& shapes, int replicas = 1) {
  constexpr double kStep = 1e-6;
  Case c = {.replicas = replicas};
  Values arguments;
  for (const Shape& shape : shapes) arguments.push_back(c.normal(shape, DType::F64));
  const Value y = f(arguments);
  const Value loss = reduce_sum(y * c.normal(y.shape(), DType::F64));
  const auto backend = make_reference_backend(replicas);
  c.graph.set_output("loss", all_reduce(loss));
  const auto forward = backend->compile(c.graph, c.batch);
  const Values slopes = gradients(loss, arguments);

  double worst = 0;
  for (size_t i = 0; i < arguments.size(); ++i) {
    c.graph.set_output("slope", slopes[i]);
    const Tensor slope = run_case(*backend, c).outputs.at("slope");
    Tensor& x = c.inputs.at(c.graph.producer(arguments[i].id()).as<LeafAttrs>().name);
    EXPECT_EQ(slope.shape(), x.shape());
    for (int64_t j = 0; j < x.size(); ++j) {
      const double centre = x.at(j);
      const auto loss_at = [&](double offset) {
        x.set(j, centre + offset);
        return forward->run(c.inputs).at("loss").at(0);
      };
      const double measured = (loss_at(kStep) - loss_at(-kStep)) / (2 * kStep);
      x.set(j, centre);
      const double error = std::fabs(slope.at(j) - measured) / (1 + std::fabs(measured));
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    }
  }
  return worst;
}

constexpr double kTolerance = 1e-7;

#define EXPECT_GRADIENT(expression, ...)                                                            \
  EXPECT_LT(gradient_error([&](const Values& x) { return expression; }, {__VA_ARGS__}), kTolerance) \
      << #expression

TEST(Gradients, TheCheckSeesAMissingTerm) {
  EXPECT_GT(gradient_error([](const Values& x) { return x[0] * stop_gradient(x[0]); }, {{5}}), 0.01);
}

TEST(Gradients, OfUnaryOperators) {
  for (Value (*f)(Value) : {abs, sign, floor, exp, tanh, sigmoid, relu, softmax})
    EXPECT_GRADIENT(f(x[0]), {kBatch, 5});
  for (Value (*f)(Value) : {log, sqrt, rsqrt}) EXPECT_GRADIENT(f(abs(x[0])), {kBatch, 5});
  EXPECT_GRADIENT(-x[0], {5});
}

TEST(Gradients, OfBinaryOperatorsWithBroadcasting) {
  for (const Shape& other : {Shape{kBatch, 2, 5}, {5}, {}, {2, 1}, {4, 1, 1, 1}}) {
    const Shape shape = {kBatch, 2, 5};
    for (Value (*f)(Value, Value) :
         std::initializer_list<Value (*)(Value, Value)>{operator+, operator-, operator*, operator/, maximum,
                                                        minimum}) {
      EXPECT_GRADIENT(f(x[0], x[1]), shape, other);
      EXPECT_GRADIENT(f(x[1], x[0]), shape, other);
    }
    EXPECT_GRADIENT(pow(abs(x[0]), x[1]), shape, other);
    EXPECT_GRADIENT(select(less(x[0], x[1]), x[0] * 2, x[1]), shape, other);
  }
  EXPECT_GRADIENT(pow(x[0], scalar_like(x[0], 3)), {7});
}

TEST(Gradients, OfReductions) {
  for (Value (*f)(Value, const std::vector<int>&, bool) : {reduce_sum, reduce_mean, reduce_max, reduce_min}) {
    for (const std::vector<int>& axes : {std::vector<int>{}, {0}, {-1}, {2, 0}}) {
      for (bool keep : {false, true}) EXPECT_GRADIENT(f(x[0], axes, keep), {kBatch, 2, 5});
    }
    EXPECT_GRADIENT(f(x[0], {}, false), Shape{});
  }
}

TEST(Gradients, OfOperatorsThatMoveElements) {
  EXPECT_GRADIENT(reshape(x[0], {kBatch, 10}), {kBatch, 2, 5});
  EXPECT_GRADIENT(broadcast_to(x[0], {kBatch, 2, 5}), {2, 1});
  EXPECT_GRADIENT(transpose(x[0], {2, 0, 1}), {kBatch, 2, 5});
  EXPECT_GRADIENT(slice(x[0], {0, 1, 2}, {kBatch, 3, 2}), {kBatch, 4, 5});
  EXPECT_GRADIENT(pad(x[0], {0, 1, 2}, {0, 3, 0}), {kBatch, 2, 5});
  EXPECT_GRADIENT(concat({x[0], x[1], x[0]}, 1), {kBatch, 2, 5}, {kBatch, 4, 5});
  EXPECT_GRADIENT(top_k(x[0], 4).values, {kBatch, 2, 7});
  EXPECT_GRADIENT(top_k(x[0], 1).values, {7});
}

TEST(Gradients, OfMatrixProducts) {
  EXPECT_GRADIENT(matmul(x[0], x[1]), {kBatch, 5}, {5, 2});
  EXPECT_GRADIENT(matmul(x[0], x[1], true, false), {5, 4}, {5, 2});
  EXPECT_GRADIENT(matmul(x[0], x[1], false, true), {kBatch, 5}, {2, 5});
  EXPECT_GRADIENT(matmul(x[0], x[1], true, true), {5, 4}, {2, 5});
}

TEST(Gradients, OfStacksOfProducts) {
  EXPECT_GRADIENT(matmul(x[0], x[1]), {kBatch, 2, 4, 5}, {kBatch, 2, 5, 1});
  EXPECT_GRADIENT(matmul(x[0], x[1], true, true), {kBatch, 5, 4}, {kBatch, 2, 5});
}

TEST(Gradients, OfActivations) {
  for (Value (*f)(Value) : {erf, gelu, gelu_tanh, silu, relu6, hard_swish, hard_sigmoid})
    EXPECT_GRADIENT(f(4 * x[0]), {kBatch, 11});
}

TEST(Gradients, OfLayerNormAndAttention) {
  EXPECT_GRADIENT(layer_norm(x[0], x[1], x[2], 1e-3), {kBatch, 2, 5}, {5}, {5});
  EXPECT_GRADIENT(attention(x[0], 2), {kBatch, 5, 12});
}

TEST(Gradients, OfGroupedConvolutions) {
  EXPECT_GRADIENT(conv2d(x[0], x[1], {2, {1, 0, 1, 1}, 2}), {kBatch, 5, 4, 4}, {3, 2, 2, 6});
  EXPECT_GRADIENT(conv2d(x[0], x[1], {.groups = 2}), {kBatch, 5, 4, 2}, {3, 2, 1, 2});
}

TEST(Gradients, OfConvolutions) {
  for (const ConvOptions& options :
       {ConvOptions{}, {1, {1, 1, 1, 0}}, {2, {0, 1, 2, 0}}, {3, {4, 0, 1, 3}}}) {
    EXPECT_GRADIENT(conv2d(x[0], x[1], options), {1, 7, 6, 2}, {3, 2, 2, 3});
  }
  EXPECT_GRADIENT(conv2d(x[0], x[1], {.stride = 2}), {kBatch, 4, 5, 2}, {1, 1, 2, 3});
}

TEST(Gradients, OfPools) {
  for (const PoolOptions& options : {PoolOptions{}, {3, 2, {0, 1, 1, 1}}, {3, 1, {2, 0, 1, 2}}, {2, 3}}) {
    EXPECT_GRADIENT(max_pool(x[0], options), {2, 6, 5, 2});
    EXPECT_GRADIENT(avg_pool(x[0], options), {2, 6, 5, 2});
  }
}

TEST(Gradients, OfBatchNorm) {
  for (const Shape& shape : {Shape{kBatch, 2, 4, 5}, {7, 5}}) {
    EXPECT_GRADIENT(batch_norm_training(x[0], x[1], x[2], 1e-3).output, shape, {5}, {5});
    EXPECT_GRADIENT(batch_norm_inference(x[0], x[1], x[2], x[3], abs(x[4]), 1e-3), shape, {5}, {5}, {5}, {5});
  }
}

TEST(Gradients, OfCrossEntropyWithTargetsThatDoNotSumToOne) {
  const Tensor targets(DType::F64, {2, 3}, {0, 1, 0, 0.2, 0.3, 0.1});
  EXPECT_GRADIENT(softmax_cross_entropy(x[0], x[0].graph().constant(targets)), {2, 3});
}

TEST(Gradients, OfAllReduce) {
  EXPECT_LT(gradient_error([](const Values& x) { return x[0] * all_reduce(reduce_sum(x[0] * x[0], {0})); },
                           {{kBatch, 2}}, 2),
            kTolerance);
}

TEST(Gradients, OfAValueUsedOnSeveralPaths) {
  const auto block = [](const Values& x) {
    const Value y = batch_norm_training(conv2d(x[0], x[1], {1, {1, 1, 1, 1}}), x[2], x[2], 1e-3).output;
    return reduce_mean(relu(y + x[0]), {1, 2});
  };
  EXPECT_GRADIENT(block(x), {kBatch, 4, 3, 2}, {3, 3, 2, 2}, {2});
}

TEST(Gradients, OfAnOperatorWithNoRuleComeFromItsDecomposition) {
  const auto masked = [](Value dy, Value y) { return dy.graph().add(Op::ReluGrad, {dy, y}); };
  EXPECT_GRADIENT(masked(x[0], x[1]), {kBatch, 5}, {kBatch, 5});
  EXPECT_GRADIENT(masked(x[0], x[0]) * x[0], {kBatch, 5});
  EXPECT_GRADIENT(masked(exp(masked(x[0] * x[1], x[1])), -x[0]) + x[1], {kBatch, 5}, {kBatch, 5});
}

Tensor slope_of(Case& c, Value y, Value x) {
  c.graph.set_output("slope", gradients(reduce_sum(y), {x})[0]);
  return run_case(*make_reference_backend(), c).outputs.at("slope");
}

TEST(Gradients, AtTiesAndKinksFollowTheHeader) {
  Case c;
  const Value x = c.given({4}, {0, 2, 2, -1});
  const auto expect = [&](Value y, const std::vector<double>& expected) {
    EXPECT_TRUE(close_to(slope_of(c, y, x), Tensor(DType::F32, {4}, expected), 0));
  };
  expect(relu(x), {0, 1, 1, 0});
  expect(maximum(x, x), {1, 1, 1, 1});
  expect(reduce_max(x), {0, 0.5, 0.5, 0});
  expect(max_pool(reshape(x, {1, 2, 2, 1})), {0, 1, 0, 0});
  expect(pow(x, scalar_like(x, 0)), {0, 0, 0, 0});
  expect(cast(cast(x, DType::BF16) * 3, DType::F64), {3, 3, 3, 3});
}

TEST(Gradients, AreZeroWhereNothingFlows) {
  Case c;
  const Value x = c.normal({kBatch, 2});
  const Value unit = c.given({2}, {1, 1});
  const Normalized normalized = batch_norm_training(x, unit, unit, 1e-3);
  for (Value y : {stop_gradient(x), cast(cast(x, DType::I32), DType::F32), unit, normalized.mean,
                  normalized.variance, softmax_cross_entropy(c.normal({kBatch, 2}), x)}) {
    EXPECT_TRUE(close_to(slope_of(c, y, x), Tensor(DType::F32, {3, 2}), 0));
  }
}

TEST(Gradients, AddNothingForLayersBelowTheVariablesAskedFor) {
  Case c;
  const Value kernel = c.normal({1, 1, 2, 2});
  const Value frozen = conv2d(c.normal({kBatch, 4, 5, 2}), c.normal({1, 1, 2, 2}));
  gradients(reduce_sum(conv2d(frozen, kernel)), {kernel});
  EXPECT_EQ(std::ranges::count(c.graph.nodes(), Op::Conv2dKernelGrad, &Node::op), 1);
  EXPECT_EQ(std::ranges::count(c.graph.nodes(), Op::Conv2dInputGrad, &Node::op), 0);
}

TEST(Gradients, RefuseWhatHasNoDerivative) {
  Case c;
  const Value x = c.normal({1, 4, 4, 2});
  EXPECT_THAT(error_of([&] { gradients(x, {x}); }), HasSubstr("must be a float scalar, not F32[1, 4, 4, 2]"));
  EXPECT_THAT(error_of([&] { gradients(reduce_sum(x), {c.given({}, {1}, DType::I32)}); }),
              HasSubstr("floats"));
  const Value slope = gradients(reduce_sum(max_pool(x)), {x})[0];
  EXPECT_THAT(error_of([&] { gradients(reduce_sum(slope), {x}); }),
              HasSubstr("max_pool_grad has no derivative"));
}

}  // namespace
}  // namespace resnet
