#pragma once

#include <cmath>

#include "backends/cases/case.h"
#include "resnet/activations.h"
#include "resnet/transformer.h"

namespace resnet {

/// Builds layers on a case and remembers their weights.
struct Layers {
  Case& c;
  std::vector<Value> weights;

  Value weight(Value value) { return weights.emplace_back(value); }
  Value variable(const Shape& shape) {
    return weight(c.variable("v" + std::to_string(weights.size()), shape));
  }
  Value conv(Value x, int size, int64_t filters, int stride = 1) {
    const int64_t channels = x.shape()[3];
    const Value kernel = variable({size, size, channels, filters}) * (1 / std::sqrt(size * size * channels));
    return conv2d(x, kernel, {stride, same_padding(x, size, stride)});
  }
  Value norm(Value x, bool training) {
    const Shape channels = {x.shape().back()};
    const Value gamma = variable(channels);
    const Value beta = variable(channels);
    if (training) return batch_norm_training(x, gamma, beta, 1e-3).output;
    const Value mean = variable(channels);
    return batch_norm_inference(x, gamma, beta, mean, abs(variable(channels)) + 0.5, 1e-3);
  }
  Value block(Value x, bool training) {
    const int64_t width = x.shape()[3];
    const Value inner = relu(norm(conv(x, 3, width), training));
    return relu(norm(conv(inner, 1, width), training) + x);
  }
  Value grouped(Value x, int size, int groups, int stride = 1) {
    const int64_t channels = x.shape()[3];
    const Value kernel = variable({size, size, channels / groups, channels}) * (1.0 / size);
    return conv2d(x, kernel, {stride, same_padding(x, size, stride), groups});
  }
  Value excited(Value x) {
    const int64_t channels = x.shape()[3];
    const Value gate = sigmoid(matmul(reduce_mean(x, {1, 2}), variable({channels, channels})) * 0.2);
    return x * reshape(gate, {x.shape()[0], 1, 1, channels});
  }
  Value inverted_block(Value x, Value (*activation)(Value), bool training) {
    constexpr int kWide = 37;
    Value inner = activation(norm(conv(x, 1, kWide), training));
    inner = activation(norm(grouped(inner, 3, kWide), training));
    return x + norm(conv(excited(inner), 1, x.shape()[3]), training);
  }
  Value dense(Value x, int64_t units) { return conv(x, 1, units) + variable({units}); }
  Value transformer_block(Value x, Value (*activation)(Value) = gelu) {
    const int64_t width = x.shape()[3];
    const auto normed = [&](Value y) {
      const Value gamma = variable({width});
      return layer_norm(y, gamma, variable({width}), 1e-6);
    };
    x = x + dense(attention(dense(normed(x), 3 * width) * 0.5, 2), width);
    return x + dense(activation(dense(normed(x), 2 * width)), width);
  }
};

}  // namespace resnet
