#include "models/common/norm.h"

#include "nn/layer_scale.h"
#include "resnet/transformer.h"

namespace resnet {
namespace {

Value channel_mean(Value x) { return reduce_mean(x, {-1}, /*keep_dims=*/true); }

Value unbiased_variance(Value x) {
  const auto channels = static_cast<double>(x.shape().back());
  const Value centred = x - channel_mean(x);
  return channel_mean(centred * centred) * (channels / (channels - 1));
}

}  // namespace

Value normalize(const Scope& scope, Value x, Norm norm, double epsilon) {
  if (norm == Norm::Layer) return layer_norm(scope, x, {.epsilon = epsilon});
  const Value gamma =
      scope.variable("gamma", {x.shape().back()}, {Initializer::Kind::Constant, 1}, Role::NormScale);
  const Value spread = norm == Norm::Rms ? channel_mean(x * x) : unbiased_variance(x);
  return x * rsqrt(spread + epsilon) * gamma;
}

Value branch_output(const Scope& scope, Value x, const DenseLayer& layer, double layer_scale) {
  if (layer_scale == 0) return dense(scope, x, layer);
  const Value scale =
      scope.variable("scale", {layer.units}, {Initializer::Kind::Constant, layer_scale}, Role::NormScale);
  return scaled_dense(scope, x, layer, scale);
}

}  // namespace resnet
