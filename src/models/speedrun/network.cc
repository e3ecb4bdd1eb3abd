#include "models/speedrun/network.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "core/error.h"
#include "models/speedrun/patch_whitening.h"
#include "nn/shift_norm.h"
#include "resnet/activations.h"

namespace resnet {
namespace {

constexpr int kKernelSide = 3;

std::string stage_name(size_t index) { return fmt::format("stage{}", index + 1); }

// It is not trained, and has no bias, so that no gradient is needed for its output.
Value whiten(const Scope& scope, Value images) {
  const Shape shape = whitening_shape(images.shape()[3]);
  const Value kernel = scope.variable("kernel", shape, {Initializer::Kind::Normal, 1}, Role::Statistic);
  return gelu(conv2d(images, kernel));
}

// The draw is PyTorch's default.
Value convolve(const Scope& scope, Value x, int filters) {
  const auto fan_in = static_cast<double>(kKernelSide * kKernelSide * x.shape()[3]);
  const Initializer uniform = {Initializer::Kind::Uniform, 1 / std::sqrt(fan_in)};
  return conv(scope, x, {.size = kKernelSide, .filters = filters, .initializer = uniform});
}

// The paper drops an odd last row. Kept, it turns maps of 15, 7 and 3 into 16, 8 and 4, which fill the tiles
// that Winograd's algorithm computes anyway.
Value halve(Value x) {
  const auto odd = [&](int axis) { return static_cast<int>(x.shape()[axis] % 2); };
  return max_pool(x, {.padding = {.bottom = odd(1), .right = odd(2)}});
}

Value stage(const Scope& scope, Value x, int filters, const BatchNormLayer& norm) {
  x = halve(convolve(scope / "conv1", x, filters));
  x = gelu(batch_norm_without_scale(scope / "norm1", x, norm));
  x = convolve(scope / "conv2", x, filters);
  return gelu(batch_norm_without_scale(scope / "norm2", x, norm));
}

/// Filter i of `kernel`, [3, 3, inputs, filters], comes to copy input i.
Tensor with_identity(Tensor kernel) {
  constexpr int64_t kTaps = int64_t{kKernelSide} * kKernelSide, kCentre = kTaps / 2;
  const int64_t inputs = kernel.shape()[2], filters = kernel.shape()[3];
  const std::span<float> values = kernel.values<float>();
  for (int64_t row = 0; row < kTaps * inputs; ++row) {
    for (int64_t filter = 0; filter < std::min(inputs, filters); ++filter)
      values[row * filters + filter] = row == kCentre * inputs + filter ? 1 : 0;
  }
  return kernel;
}

}  // namespace

ModelOutputs build_speedrun(const Scope& root, Value images, const SpeedrunShape& shape,
                            double batch_norm_decay) {
  Value x = whiten(root / "stem", images);
  for (size_t index = 0; index < shape.widths.size(); ++index)
    x = stage(root / stage_name(index), x, shape.widths[index], {.decay = batch_norm_decay});
  const Value features = reduce_max(x, {1, 2});
  const Initializer small = {Initializer::Kind::Uniform, std::numbers::sqrt3 / shape.widths.back()};
  const DenseLayer classifier = {.units = shape.classes, .bias = false, .initializer = small};
  return {.logits = dense(root / "classifier", features, classifier), .features = features};
}

std::map<std::string, Tensor> speedrun_starting_values(const SpeedrunShape& shape, const StartingData& data) {
  std::map<std::string, Tensor> values = {{"stem/kernel", whitening_kernel(data)}};
  for (size_t index = 0; index < shape.widths.size(); ++index) {
    for (const char* layer : {"conv1", "conv2"}) {
      const std::string name = fmt::format("{}/{}/kernel", stage_name(index), layer);
      values[name] = with_identity(data.drawn(name));
    }
  }
  return values;
}

}  // namespace resnet
