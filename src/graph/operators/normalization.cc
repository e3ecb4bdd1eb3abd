// Batch norm, softmax and its cross-entropy.
#include <tuple>

#include "graph/operators/rules.h"

namespace resnet::operators {
namespace {

Types inference_norm_types(const Types& in, const Attrs& attrs) {
  checked_channel_type(in, /*activations=*/1, /*vectors=*/4, attrs);
  return {in[0]};
}

Values inference_norm_gradients(const Backward& b) {
  const auto [gamma, mean, variance] = std::tie(b.x[1], b.x[3], b.x[4]);
  const Value dx = b.add(Op::BatchNormInferenceGrad, {b.dy, b.x[0], gamma, mean, variance});
  const Value dgamma = sibling(dx, 1);
  const Value dbeta = sibling(dx, 2);
  const Value inverse_deviation = rsqrt(variance + b.node.as<NormAttrs>().epsilon);
  const Value scale = gamma * inverse_deviation;
  return {dx, dgamma, dbeta, -dbeta * scale, dgamma * scale * inverse_deviation * -0.5};
}

Values decompose_inference_norm_grad(const Values& in, const Attrs& attrs) {
  const auto [x, gamma, mean, variance] = std::tie(in[1], in[2], in[3], in[4]);
  const Value dy = widened(in[0]);
  const Value inverse_deviation = rsqrt(variance + std::get<NormAttrs>(attrs).epsilon);
  const Value dx = cast(dy * (gamma * inverse_deviation), x.dtype());
  return {dx, sum_to(dy * (widened(x) - mean), gamma) * inverse_deviation, sum_to(dy, gamma)};
}

Values decompose_inference_norm(const Values& in, const Attrs& attrs) {
  const auto [x, gamma, beta, mean, variance] = std::tie(in[0], in[1], in[2], in[3], in[4]);
  const double epsilon = std::get<NormAttrs>(attrs).epsilon;
  return {cast((widened(x) - mean) * (gamma / sqrt(variance + epsilon)) + beta, x.dtype())};
}

Types training_norm_types(const Types& in, const Attrs& attrs) {
  const Type channel = checked_channel_type(in, /*activations=*/1, /*vectors=*/2, attrs);
  return {in[0], channel, channel};
}

Types norm_grad_types(const Types& in, const Attrs& attrs) {
  const Type channel = checked_channel_type(in, /*activations=*/2, /*vectors=*/3, attrs);
  return {in[0], channel, channel};
}

Values training_norm_gradients(const Backward& b) {
  const Value mean = sibling(b.y, 1);
  const Value variance = sibling(b.y, 2);
  const Value dx = b.add(Op::BatchNormTrainingGrad, {b.dy, b.x[0], b.x[1], mean, variance});
  return {dx, sibling(dx, 1), sibling(dx, 2)};
}

Values decompose_training_norm(const Values& in, const Attrs& attrs) {
  const Value x = widened(in[0]);
  const Value mean = reduce_mean(x, all_but_channels(x));
  const Value centred = x - mean;
  const Value variance = reduce_mean(centred * centred, all_but_channels(x));
  const Value y = decompose_inference_norm({in[0], in[1], in[2], mean, variance}, attrs)[0];
  return {y, mean, variance};
}

Types cross_entropy_types(const Types& in, const Attrs&) {
  expect_one_float_type(in, 2);
  expect(in[0] == in[1] && in[0].shape.size() == 2, "logits and targets of one shape, [N, classes]");
  return {{in[0].dtype, {in[0].shape[0]}}};
}

Value cross_entropy_gradient(const Backward& b, size_t) {
  const Value total = reduce_sum(b.x[1], {1}, true);
  return (softmax(b.x[0]) * total - b.x[1]) * reshape(b.dy, total.shape());
}

Values decompose_cross_entropy(const Values& in, const Attrs&) {
  const Value logits = widened(in[0]);
  const Value targets = widened(in[1]);
  const Value shifted = logits - reduce_max(logits, {1}, true);
  const Value log_sum = log(reduce_sum(exp(shifted), {1}, true));
  return {cast(reduce_sum(targets * (log_sum - shifted), {1}), in[0].dtype())};
}

}  // namespace

std::vector<Operator> normalization() {
  return {
      {.op = Op::BatchNormInference,
       .name = "batch_norm_inference",
       .attrs = NormAttrs{},
       .types = inference_norm_types,
       .joint_gradients = inference_norm_gradients,
       .decomposition = decompose_inference_norm,
       .precision = Precision::LikeActivations,
       .half_inputs = 1},
      {.op = Op::BatchNormTraining,
       .name = "batch_norm_training",
       .attrs = NormAttrs{},
       .types = training_norm_types,
       .joint_gradients = training_norm_gradients,
       .decomposition = decompose_training_norm,
       .precision = Precision::LikeActivations,
       .half_inputs = 1},
      // No decomposition: its derivative would take the mean and variance for constants, and be wrong.
      {.op = Op::BatchNormTrainingGrad,
       .name = "batch_norm_training_grad",
       .attrs = NormAttrs{},
       .types = norm_grad_types,
       .precision = Precision::LikeForward,
       .half_inputs = 2},
      {.op = Op::BatchNormInferenceGrad,
       .name = "batch_norm_inference_grad",
       .attrs = NormAttrs{},
       .types = norm_grad_types,
       .decomposition = decompose_inference_norm_grad,
       .precision = Precision::LikeForward,
       .half_inputs = 2},
      {.op = Op::SoftmaxCrossEntropy,
       .name = "softmax_cross_entropy",
       .types = cross_entropy_types,
       .gradient = cross_entropy_gradient,
       .differentiable_inputs = 1,
       .decomposition = decompose_cross_entropy,
       .precision = Precision::Float32},
  };
}

}  // namespace resnet::operators

namespace resnet {

using operators::add_node;

Normalized batch_norm_training(Value x, Value gamma, Value beta, double epsilon) {
  const Value y = add_node(Op::BatchNormTraining, {x, gamma, beta}, NormAttrs{epsilon});
  return {y, sibling(y, 1), sibling(y, 2)};
}

Value batch_norm_inference(Value x, Value gamma, Value beta, Value mean, Value variance, double epsilon) {
  return add_node(Op::BatchNormInference, {x, gamma, beta, mean, variance}, NormAttrs{epsilon});
}

Value softmax(Value logits) {
  const Value scaled = exp(logits - stop_gradient(reduce_max(logits, {-1}, true)));
  return scaled / reduce_sum(scaled, {-1}, true);
}

Value softmax_cross_entropy(Value logits, Value targets) {
  return add_node(Op::SoftmaxCrossEntropy, {logits, targets});
}

}  // namespace resnet
