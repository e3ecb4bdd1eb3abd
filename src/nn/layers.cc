#include "resnet/layers.h"

#include <cmath>
#include <numeric>

#include "core/error.h"
#include "core/shape.h"
#include "graph/graph.h"

namespace resnet {
namespace {

constexpr Initializer kZeros = {Initializer::Kind::Constant, 0};
constexpr Initializer kOnes = {Initializer::Kind::Constant, 1};

void require_rank(const Scope& scope, std::string_view layer, Value x, size_t rank) {
  if (x.shape().size() != rank) {
    fail("in {}: {} needs {} axes, not {}", scope.path(), layer, rank, to_string(x.shape()));
  }
}

Value add_bias(const Scope& scope, Value x) {
  return x + scope.variable("bias", {x.shape().back()}, kZeros, Role::Bias);
}

// n / (n - 1) times the biased variance, where n values make each channel's statistics.
Value unbiased(Value variance, Value x) {
  std::vector<int> axes(x.shape().size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const Value count = count_along(x, axes, DType::F32);
  return variance * (count / maximum(count - 1, scalar_like(count, 1)));
}

}  // namespace

Value conv(const Scope& scope, Value images, const ConvLayer& layer) {
  require_rank(scope, "a convolution", images, 4);
  const int size = layer.size;
  if (size < 1 || layer.filters < 1) {
    fail("in {}: a convolution needs a positive size and filters, not {} and {}", scope.path(), size,
         layer.filters);
  }
  const int64_t channels = images.shape()[3];
  const Initializer he = {Initializer::Kind::TruncatedNormal,
                          std::sqrt(2.0 / static_cast<double>(channels * size * size))};
  const Value kernel = scope.variable("kernel", {size, size, channels, layer.filters},
                                      layer.initializer.value_or(he), Role::Kernel);
  const Padding centred = {(size - 1) / 2, size / 2, (size - 1) / 2, size / 2};
  const Value y = conv2d(images, kernel, {layer.stride, layer.padding.value_or(centred)});
  return layer.bias ? add_bias(scope, y) : y;
}

Value dense(const Scope& scope, Value x, const DenseLayer& layer) {
  require_rank(scope, "a dense layer (flatten its input first)", x, 2);
  if (layer.units < 1) fail("in {}: a dense layer needs units, not {}", scope.path(), layer.units);
  const int64_t inputs = x.shape()[1];
  const Initializer glorot = {Initializer::Kind::Uniform,
                              std::sqrt(6.0 / static_cast<double>(inputs + layer.units))};
  const Value y = matmul(
      x, scope.variable("kernel", {inputs, layer.units}, layer.initializer.value_or(glorot), Role::Kernel));
  return layer.bias ? add_bias(scope, y) : y;
}

Value batch_norm(const Scope& scope, Value x, const BatchNormLayer& layer) {
  if (x.shape().size() < 2) {
    fail("in {}: batch norm needs two axes or more, not {}", scope.path(), to_string(x.shape()));
  }
  const Shape channels = {x.shape().back()};
  const Value gamma =
      scope.variable("gamma", channels, {Initializer::Kind::Constant, layer.gamma}, Role::NormScale);
  const Value beta = scope.variable("beta", channels, kZeros, Role::NormShift);
  const Value mean = scope.variable("moving_mean", channels, kZeros, Role::Statistic);
  const Value variance = scope.variable("moving_variance", channels, kOnes, Role::Statistic);
  if (!scope.training()) return batch_norm_inference(x, gamma, beta, mean, variance, layer.epsilon);
  const Normalized normalized = batch_norm_training(x, gamma, beta, layer.epsilon);
  scope.track_average(mean, normalized.mean, layer.decay);
  scope.track_average(variance, unbiased(normalized.variance, x), layer.decay);
  return normalized.output;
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
