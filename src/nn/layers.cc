#include "resnet/layers.h"

#include <cmath>
#include <utility>

#include "core/error.h"
#include "core/shape.h"
#include "graph/graph.h"
#include "nn/layer_scale.h"
#include "nn/shift_norm.h"
#include "resnet/transformer.h"

namespace resnet {
namespace {

constexpr Initializer kZeros = {Initializer::Kind::Constant, 0};
constexpr Initializer kOnes = {Initializer::Kind::Constant, 1};

void require_rank(const Scope& scope, std::string_view layer, Value x, size_t rank) {
  if (x.shape().size() != rank) {
    fail("in {}: {} needs {} axes, not {}", scope.path(), layer, rank, to_string(x.shape()));
  }
}

void require_channels(const Scope& scope, std::string_view layer, Value x) {
  if (x.shape().size() < 2)
    fail("in {}: {} needs two axes or more, not {}", scope.path(), layer, to_string(x.shape()));
}

Value bias_for(const Scope& scope, Value x) {
  return scope.variable("bias", {x.shape().back()}, kZeros, Role::Bias);
}

Value add_bias(const Scope& scope, Value x) { return x + bias_for(scope, x); }

Value dense_kernel(const Scope& scope, Value x, const DenseLayer& layer) {
  require_channels(scope, "a dense layer", x);
  if (layer.units < 1) fail("in {}: a dense layer needs units, not {}", scope.path(), layer.units);
  const int64_t inputs = x.shape().back();
  const Initializer glorot = {Initializer::Kind::Uniform,
                              std::sqrt(6.0 / static_cast<double>(inputs + layer.units))};
  return scope.variable("kernel", {inputs, layer.units}, layer.initializer.value_or(glorot), Role::Kernel);
}

// Multiplies the last axis by a matrix. Over several positions, that is a 1x1 convolution.
Value project(Value x, Value kernel) {
  Shape shape = x.shape();
  if (shape.size() == 2) return matmul(x, kernel);
  const int64_t inputs = std::exchange(shape.back(), kernel.shape()[1]);
  if (shape.size() != 4)
    x = reshape(x, {shape[0], 1, element_count({shape.begin() + 1, shape.end() - 1}), inputs});
  return reshape(conv2d(x, reshape(kernel, {1, 1, inputs, shape.back()})), shape);
}

// n / (n - 1) times the biased variance, where n values make each channel's statistics.
Value unbiased(Value variance, Value x) {
  const Value count = count_along(x, all_but_channels(x), DType::F32);
  return variance * (count / maximum(count - 1, scalar_like(count, 1)));
}

Value normalized(const Scope& scope, Value x, const BatchNormLayer& layer, Role role_of_gamma) {
  require_channels(scope, "batch norm", x);
  const Shape channels = {x.shape().back()};
  const Value gamma =
      scope.variable("gamma", channels, {Initializer::Kind::Constant, layer.gamma}, role_of_gamma);
  const Value beta = scope.variable("beta", channels, kZeros, Role::NormShift);
  const Value mean = scope.variable("moving_mean", channels, kZeros, Role::Statistic);
  const Value variance = scope.variable("moving_variance", channels, kOnes, Role::Statistic);
  if (!scope.uses_batch_statistics())
    return batch_norm_inference(x, gamma, beta, mean, variance, layer.epsilon);
  const Normalized result = batch_norm_training(x, gamma, beta, layer.epsilon);
  scope.track_average(mean, result.mean, layer.decay);
  scope.track_average(variance, unbiased(result.variance, x), layer.decay);
  return result.output;
}

}  // namespace

Value conv(const Scope& scope, Value images, const ConvLayer& layer) {
  require_rank(scope, "a convolution", images, 4);
  const int size = layer.size;
  if (size < 1 || layer.filters < 1) {
    fail("in {}: a convolution needs a positive size and filters, not {} and {}", scope.path(), size,
         layer.filters);
  }
  if (layer.groups < 1 || images.shape()[3] % layer.groups != 0)
    fail("in {}: {} channels do not make {} groups", scope.path(), images.shape()[3], layer.groups);
  const int64_t channels = images.shape()[3] / layer.groups;
  const Initializer he = {Initializer::Kind::TruncatedNormal,
                          std::sqrt(2.0 / static_cast<double>(channels * size * size))};
  const Value kernel = scope.variable("kernel", {size, size, channels, layer.filters},
                                      layer.initializer.value_or(he), Role::Kernel);
  const Padding centred = {(size - 1) / 2, size / 2, (size - 1) / 2, size / 2};
  const Value y = conv2d(images, kernel, {layer.stride, layer.padding.value_or(centred), layer.groups});
  return layer.bias ? add_bias(scope, y) : y;
}

Value dense(const Scope& scope, Value x, const DenseLayer& layer) {
  const Value y = project(x, dense_kernel(scope, x, layer));
  return layer.bias ? add_bias(scope, y) : y;
}

Value scaled_dense(const Scope& scope, Value x, const DenseLayer& layer, Value scale) {
  const Value y = project(x, dense_kernel(scope, x, layer) * scale);
  return layer.bias ? y + bias_for(scope, y) * scale : y;
}

Value batch_norm(const Scope& scope, Value x, const BatchNormLayer& layer) {
  return normalized(scope, x, layer, Role::NormScale);
}

Value batch_norm_without_scale(const Scope& scope, Value x, const BatchNormLayer& layer) {
  return normalized(scope, x, layer, Role::Statistic);
}

Value layer_norm(const Scope& scope, Value x, const LayerNormLayer& layer) {
  require_channels(scope, "layer norm", x);
  const Shape channels = {x.shape().back()};
  const Value gamma = scope.variable("gamma", channels, kOnes, Role::NormScale);
  const Value beta = scope.variable("beta", channels, kZeros, Role::NormShift);
  return layer_norm(x, gamma, beta, layer.epsilon);
}

Value dropout(const Scope& scope, Value x, double rate) {
  if (!(rate >= 0 && rate < 1))
    fail("in {}: a dropout rate is from 0 to below 1, not {}", scope.path(), rate);
  if (!scope.training() || rate == 0) return x;
  const Value draws = scope.random_uniform(x.shape());
  return select(less(draws, scalar_like(draws, rate)), scalar_like(x, 0), x * (1 / (1 - rate)));
}

Value global_mean(Value images) {
  if (images.shape().size() != 4) fail("global_mean needs [N, H, W, C], not {}", to_string(images.shape()));
  return reduce_mean(images, {1, 2});
}

Value flatten(Value x) {
  const Shape shape = x.shape();
  if (shape.empty()) fail("flatten needs an axis, not a scalar");
  return reshape(x, {shape[0], element_count({shape.begin() + 1, shape.end()})});
}

}  // namespace resnet
