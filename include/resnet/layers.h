#pragma once

#include <optional>

#include "resnet/ops.h"

/// Layers: operators together with their variables, which are named under the scope given.
/// Give each layer a scope of its own; two layers in one scope share their variables.
namespace resnet {

struct ConvLayer {
  int size = 3;
  int64_t filters = 0;
  int stride = 1;
  /// By default (size - 1) / 2 zeros before and size / 2 after, whatever the stride.
  std::optional<Padding> padding;
  bool bias = false;
  /// By default a truncated normal of variance 2 / (size * size * a group's input channels).
  std::optional<Initializer> initializer;
  /// As many groups as channels make the convolution depthwise.
  int groups = 1;
};
/// Convolves [N, H, W, C]. Variables: "kernel" and, if asked for, "bias".
Value conv(const Scope& scope, Value images, const ConvLayer& layer);

struct DenseLayer {
  int64_t units = 0;
  bool bias = true;
  /// By default Glorot's: uniform within sqrt(6 / (inputs + units)).
  std::optional<Initializer> initializer;
};
/// Maps [N, ..., inputs] to [N, ..., units]. Variables: "kernel" and, if asked for, "bias".
Value dense(const Scope& scope, Value x, const DenseLayer& layer);

struct BatchNormLayer {
  /// After each step, moving = decay * moving + (1 - decay) * observed. The observed variance is unbiased.
  double decay = 0.9;
  double epsilon = 1e-5;
  /// Gamma's starting value. Zero at the end of a residual branch makes its block start as the identity.
  double gamma = 1;
};
/// Normalises the last axis: by the micro-batch's statistics while `scope.training()`, else by the moving
/// ones. Variables: "gamma", "beta", "moving_mean" and "moving_variance".
Value batch_norm(const Scope& scope, Value x, const BatchNormLayer& layer = {});

/// While `scope.training()`, zeroes each element with probability `rate` and scales the rest to keep the
/// mean.
Value dropout(const Scope& scope, Value x, double rate);

/// [N, H, W, C] to [N, C].
Value global_mean(Value images);

/// [N, ...] to [N, the product of the rest].
Value flatten(Value x);

}  // namespace resnet
