#include "models/convnext/network.h"

#include <algorithm>
#include <numeric>

#include "core/error.h"
#include "models/common/classifier.h"
#include "nn/stochastic_depth.h"
#include "resnet/activations.h"

namespace resnet {
namespace {

using Stem = ConvNextShape::Stem;

constexpr int kMlpRatio = 4;
constexpr int kOverlappingStemStride = 4;
constexpr Initializer kSmallNormal = {Initializer::Kind::TruncatedNormal, 0.02};
constexpr Initializer kZeros = {Initializer::Kind::Constant, 0};

Value norm(const Scope& scope, Value x, const ConvNextShape& shape) {
  return normalize(scope, x, shape.norm, shape.epsilon);
}

Value biased_conv(const Scope& scope, Value x, ConvLayer layer) {
  layer.bias = true;
  layer.initializer = kSmallNormal;
  return conv(scope, x, layer);
}

/// Rows and columns that do not fill a patch are dropped.
Value patchify(const Scope& scope, Value x, int patch, int filters) {
  return biased_conv(scope, x, {.size = patch, .filters = filters, .stride = patch, .padding = Padding{}});
}

DenseLayer linear(int units) { return {.units = units, .initializer = kSmallNormal}; }

Value stem(const Scope& scope, Value images, const ConvNextShape& shape) {
  const int width = shape.widths.front();
  if (shape.stem == Stem::Patches)
    return norm(scope / "norm", patchify(scope / "conv1", images, shape.patch, width), shape);
  Value x = biased_conv(scope / "conv1", images, {.size = 3, .filters = shape.stem_width, .stride = 2});
  if (shape.stem == Stem::OverlappingActivated) x = activate(x, shape.activation);
  x = biased_conv(scope / "conv2", x, {.size = 3, .filters = width, .stride = 2});
  return norm(scope / "norm", x, shape);
}

/// Strengthens each channel by its L2 norm over the image, relative to the other channels'.
Value global_response_norm(const Scope& scope, Value x) {
  constexpr double kEpsilon = 1e-6;
  // The square root has no finite gradient at 0, which a channel that is off everywhere would reach.
  constexpr double kLeastSquares = 1e-20;
  const Shape shape = x.shape();
  const int64_t channels = shape[3];
  const Value gamma = scope.variable("gamma", {channels}, kZeros, Role::NormScale);
  const Value beta = scope.variable("beta", {channels}, kZeros, Role::NormShift);
  const Value squares = global_mean(x * x) * static_cast<double>(shape[1] * shape[2]);
  const Value response = sqrt(maximum(squares, scalar_like(squares, kLeastSquares)));
  const Value relative = response / (reduce_mean(response, {-1}, /*keep_dims=*/true) + kEpsilon);
  return x * reshape(1 + gamma * relative, {kBatch, 1, 1, channels}) + beta;
}

Value block(const Scope& scope, Value x, int kernel_size, const ConvNextShape& shape, double drop_rate) {
  const auto width = static_cast<int>(x.shape().back());
  Value y = biased_conv(scope / "depthwise", x, {.size = kernel_size, .filters = width, .groups = width});
  y = norm(scope / "norm", y, shape);
  y = activate(dense(scope / "mlp1", y, linear(kMlpRatio * width)), shape.activation);
  if (shape.response_norm) y = global_response_norm(scope / "response_norm", y);
  y = branch_output(scope / "mlp2", y, linear(width), shape.layer_scale);
  return x + drop_path(scope, y, drop_rate);
}

Value stage(const Scope& scope, Value x, size_t index, const ConvNextShape& shape, double stochastic_depth) {
  if (index > 0)
    x = patchify(scope / "downsample", norm(scope / "downsample_norm", x, shape), 2, shape.widths[index]);
  const int earlier_blocks = std::reduce(shape.depths.data(), shape.depths.data() + index);
  const int all_blocks = std::reduce(shape.depths.begin(), shape.depths.end());
  for (int number = 1; number <= shape.depths[index]; ++number) {
    const double drop_rate = drop_path_rate(stochastic_depth, earlier_blocks + number - 1, all_blocks);
    x = block(scope / fmt::format("block{}", number), x, shape.kernel_sizes[index], shape, drop_rate);
  }
  return x;
}

Value head(const Scope& scope, Value x, const ConvNextShape& shape) {
  if (shape.norm_before_pooling) {
    x = global_mean(normalize(scope / "norm", x, shape.norm, shape.head_epsilon));
  } else {
    x = normalize(scope / "norm", global_mean(x), shape.norm, shape.head_epsilon);
  }
  return shape.head_width == 0 ? x : gelu(dense(scope / "hidden", x, linear(shape.head_width)));
}

void require_large_enough(Value images, const ConvNextShape& shape) {
  const int stem_stride = shape.stem == Stem::Patches ? shape.patch : kOverlappingStemStride;
  const int stride = stem_stride << (shape.depths.size() - 1);
  const int64_t side = std::min(images.shape()[1], images.shape()[2]);
  if (side < stride)
    fail_usage("this ConvNeXt needs images of at least {0} pixels, not {1}; use --image_size {0}", stride,
               side);
}

}  // namespace

ModelOutputs build_convnext(const Scope& root, Value images, const ConvNextShape& shape,
                            double stochastic_depth) {
  validate(shape);
  require_large_enough(images, shape);
  Value x = stem(root / "stem", images, shape);
  for (size_t index = 0; index < shape.depths.size(); ++index)
    x = stage(root / fmt::format("stage{}", index + 1), x, index, shape, stochastic_depth);
  return classify(root, head(root / "head", x, shape), shape.classes, shape.classifier_init);
}

}  // namespace resnet
