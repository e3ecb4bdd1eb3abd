#include "graph/mixed_precision.h"

#include <algorithm>

#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "core/shape.h"
#include "graph/gradients.h"
#include "graph/passes.h"
#include "support/errors.h"

namespace resnet {
namespace {

// A stem, a residual block and a classifier, with one step of gradient descent.
void build_small_step(Case& c) {
  const std::vector<Value> weights = {c.variable("stem", {3, 3, 2, 5}), c.variable("inner", {3, 3, 5, 5}),
                                      c.variable("gamma", {5}), c.variable("dense", {5, 4}),
                                      c.variable("bias", {4})};
  const Value stem = max_pool(conv2d(c.normal({kBatch, 10, 8, 2}), weights[0]));
  const Normalized inner =
      batch_norm_training(conv2d(stem, weights[1], {1, {1, 1, 1, 1}}), weights[2], weights[2], 1e-5);
  const Value logits = matmul(reduce_mean(relu(inner.output + stem), {1, 2}), weights[3]) + weights[4];
  const Value loss = reduce_mean(softmax_cross_entropy(logits, c.uniform({kBatch, 4}, 0, 0.5)));
  const std::vector<Value> slopes = gradients(loss, weights);
  for (size_t i = 0; i < weights.size(); ++i) {
    c.graph.set_update(weights[i], weights[i] - (slopes[i] + weights[i] * 1e-4) * 0.1);
  }
  c.check({loss, inner.mean, inner.variance, logits});
}

TEST(MixedPrecision, NarrowsLayersAndTheirGradientsAndNothingElse) {
  Case c;
  build_small_step(c);
  const Graph graph = with_mixed_precision(c.graph, DType::BF16);
  verify(graph);
  const std::vector<Op> layers = {
      Op::Conv2d,      Op::Conv2dInputGrad,   Op::Conv2dKernelGrad,      Op::MatMul, Op::MaxPool,
      Op::MaxPoolGrad, Op::BatchNormTraining, Op::BatchNormTrainingGrad, Op::Relu,   Op::ReluGrad};
  int widened_images = 0;
  for (const Node& node : graph.nodes()) {
    const Type& type = graph.type(node.outputs[0]);
    const bool image = type.shape.size() == 4 && has_batch(type.shape);
    if (node.op == Op::Cast) {
      widened_images += static_cast<int>(image && type.dtype == DType::F32);
    } else {
      const bool narrow = std::ranges::count(layers, node.op) == 1 || (node.op == Op::Add && image);
      EXPECT_EQ(type.dtype == DType::BF16, narrow) << name_of(node.op) << " " << to_string(type);
    }
  }
  EXPECT_EQ(widened_images, 1) << "only the input of the global average";
}

TEST(MixedPrecision, KeepsTheInterfaceAndNearlyTheValues) {
  Case c;
  build_small_step(c);
  const Outcome exact = run_case(*make_reference_backend(), c);
  c.graph = with_mixed_precision(c.graph, DType::F16);
  const Outcome mixed = run_case(*make_reference_backend(), c);
  EXPECT_TRUE(close_to(mixed.outputs, exact.outputs, 0x1p-8));
  EXPECT_TRUE(close_to(mixed.variables, exact.variables, 0x1p-8));
  EXPECT_FALSE(close_to(mixed.outputs, exact.outputs, 1e-5));
}

TEST(MixedPrecision, AcceptsEveryOperatorCase) {
  for (const NamedCase& named : operator_cases()) {
    Case c;
    named.build(c);
    const Graph graph = with_mixed_precision(c.graph, DType::BF16);
    for (const auto& [name, id] : c.graph.outputs()) {
      EXPECT_EQ(graph.type(graph.outputs().at(name)), c.graph.type(id)) << named.name << ": " << name;
    }
  }
  EXPECT_THAT(error_of([] { with_mixed_precision({}, DType::I32); }), HasSubstr("BF16 or F16, not I32"));
}

}  // namespace
}  // namespace resnet
