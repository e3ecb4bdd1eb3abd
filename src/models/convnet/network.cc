#include "models/convnet/network.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/shape.h"
#include "models/common/classifier.h"
#include "nn/stochastic_depth.h"
#include "resnet/activations.h"
#include "resnet/layers.h"

namespace resnet::convnet {
namespace {

constexpr int kHeightAxis = 1, kWidthAxis = 2, kChannelAxis = 3;

Value activated(Value x, std::optional<Activation> activation) {
  return activation ? activate(x, *activation) : x;
}

int channels_of(Value x) { return static_cast<int>(x.shape().back()); }

Value slice_along(Value x, int axis, int64_t first, int64_t count) {
  Shape size = x.shape();
  Shape begin(size.size(), 0);
  begin.at(axis) = first;
  size.at(axis) = count;
  return slice(x, begin, size);
}

/// Adds a cell at each end of an axis, which repeats the one next to the edge.
Value mirror_along(Value x, int axis) {
  const int64_t length = x.shape().at(axis);
  if (length < 2) fail("the images are too small for this network's blur pools; use a larger --image_size");
  return concat({slice_along(x, axis, 1, 1), x, slice_along(x, axis, length - 2, 1)}, axis);
}

/// Two boxes of 2x2 make the binomial filter of 3x3.
Value blur(Value padded) { return avg_pool(avg_pool(padded, {.size = 2, .stride = 1})); }

Value scale_channels(Value x, Value gate) { return x * reshape(gate, {kBatch, 1, 1, channels_of(x)}); }

/// Of channels that are split into equal parts, the first takes the remainder too.
int part_channels(int channels, int parts, int part) {
  return channels / parts + (part == 0 ? channels % parts : 0);
}

/// Applies the layers of one block.
struct BlockBuilder {
  Scope scope;
  const Layout& layout;
  double batch_norm_decay;
  double last_gamma;

  Value apply(Value x, const Conv& layer) const {
    const double fan_out = static_cast<double>(layer.size * layer.size * layer.filters) / layer.groups;
    ConvLayer options = {.size = layer.size,
                         .filters = layer.filters,
                         .stride = layer.stride,
                         .initializer = Initializer{Initializer::Kind::Normal, std::sqrt(2 / fan_out)},
                         .groups = layer.groups};
    if (layout.same_padding) options.padding = same_padding(x, layer.size, layer.stride);
    return conv(scope / layer.name, x, options);
  }

  Value apply(Value x, const MixedConv& layer) const {
    const auto parts = static_cast<int>(layer.sizes.size());
    std::vector<Value> outputs;
    int first = 0;
    for (int part = 0; part < parts; ++part) {
      const int inputs = part_channels(channels_of(x), parts, part);
      const Conv part_layer = {.name = fmt::format("{}/{}", layer.name, part),
                               .size = layer.sizes[part],
                               .filters = part_channels(layer.filters, parts, part),
                               .stride = layer.stride,
                               .groups = layer.depthwise ? inputs : 1};
      outputs.push_back(apply(slice_along(x, kChannelAxis, first, inputs), part_layer));
      first += inputs;
    }
    return concat(outputs, kChannelAxis);
  }

  Value apply(Value x, const Norm& layer) const {
    const BatchNormLayer options = {
        .decay = batch_norm_decay, .epsilon = layout.epsilon, .gamma = layer.ends_branch ? last_gamma : 1};
    return activated(batch_norm(scope / layer.name, x, options), layer.activation);
  }

  Value apply(Value x, const Dense& layer) const {
    return activated(dense(scope / layer.name, x, {.units = layer.units, .bias = layer.bias}),
                     layer.activation);
  }

  Value apply(Value x, const SqueezeExcite& layer) const {
    Value gate = global_mean(x);
    gate = apply(gate, Dense{.name = layer.reduce, .units = layer.units, .activation = layer.activation});
    gate = apply(gate, Dense{.name = layer.expand, .units = channels_of(x)});
    return scale_channels(x, layer.hard_gate ? hard_sigmoid(gate) : sigmoid(gate));
  }

  Value apply(Value x, const Eca& layer) const {
    const Initializer uniform = {Initializer::Kind::Uniform, 1 / std::sqrt(layer.size)};
    const Value kernel =
        (scope / layer.name).variable("kernel", {1, layer.size, 1, 1}, uniform, Role::Kernel);
    const Value row = reshape(global_mean(x), {kBatch, 1, channels_of(x), 1});
    const Padding ends = {.left = layer.size / 2, .right = layer.size / 2};
    return scale_channels(x, sigmoid(conv2d(row, kernel, {.padding = ends})));
  }

  static Value apply(Value x, Pool pool) {
    constexpr Padding kBorder = {1, 1, 1, 1};
    switch (pool) {
      case Pool::Global: break;
      case Pool::Max: return max_pool(x, {.size = 3, .stride = 2, .padding = kBorder});
      case Pool::MaxUnstrided: return max_pool(x, {.size = 3, .stride = 1, .padding = kBorder});
      case Pool::Average: return avg_pool(x);
      case Pool::AverageCeil: return avg_pool(x, {.padding = same_padding(x, 2, 2)});
      case Pool::Blur: return blur(mirror_along(mirror_along(x, kHeightAxis), kWidthAxis));
      case Pool::BlurZeroPadded: return blur(pad(x, {0, 1, 1, 0}, {0, 1, 1, 0}));
    }
    return global_mean(x);
  }

  Value apply_all(Value x, const Layers& layers) const {
    for (const Layer& layer : layers) x = std::visit([&](const auto& kind) { return apply(x, kind); }, layer);
    return x;
  }
};

bool is_residual(const Block& block, int inputs) {
  if (block.residual == Residual::IfSameWidth) return output_channels(block.branch, inputs) == inputs;
  return block.residual == Residual::Always;
}

Value build_block(const Scope& scope, Value x, const Block& block, const Layout& layout,
                  double batch_norm_decay, double drop_rate) {
  const bool residual = is_residual(block, channels_of(x));
  const BlockBuilder builder = {scope, layout, batch_norm_decay, residual && layout.zero_gamma ? 0.0 : 1.0};
  if (!residual) return activated(builder.apply_all(x, block.branch), block.activation);
  const Value shortcut = builder.apply_all(x, block.shortcut);
  const Value branch = builder.apply_all(x, block.branch);
  if (shortcut.shape() != branch.shape()) {
    const bool same_width = channels_of(shortcut) == channels_of(branch);
    fail("in {} of {}: the shortcut gives {} and the branch {}{}", scope.path(), layout.name,
         to_string(shortcut.shape()), to_string(branch.shape()),
         same_width ? "; use an --image_size that is a multiple of 32" : "");
  }
  return activated(shortcut + drop_path(scope, branch, drop_rate), block.activation);
}

bool is_in_stage(const Block& block) { return block.scope.starts_with("stage"); }

}  // namespace

ModelFunction model_function(Layout layout, double stochastic_depth) {
  return [layout = std::move(layout), stochastic_depth](const Scope& root, Value x,
                                                        const ModelContext& context) {
    const auto all_blocks = static_cast<int>(std::ranges::count_if(layout.blocks, is_in_stage));
    int earlier_blocks = 0;
    for (const Block& block : layout.blocks) {
      const double drop_rate =
          is_in_stage(block) ? drop_path_rate(stochastic_depth, earlier_blocks++, all_blocks) : 0;
      x = build_block(root / block.scope, x, block, layout, context.batch_norm_decay, drop_rate);
    }
    return classify(root, x, layout.classes, layout.classifier_init);
  };
}

}  // namespace resnet::convnet
