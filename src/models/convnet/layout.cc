#include "models/convnet/layout.h"

#include <algorithm>

#include "core/error.h"
#include "models/common/classifier.h"

namespace resnet::convnet {
namespace {

constexpr int kMaxBlocks = 4000;
constexpr int kMaxLayersInBlock = 32;
constexpr int kMaxChannels = 1 << 15;
constexpr int kMaxKernelSize = 31;
constexpr int kMaxMixedKernels = 16;
constexpr int kMaxStride = 2;
constexpr size_t kMaxNameLength = 100;

void require_count(int64_t count, int least, int most, std::string_view what) {
  if (count < least || count > most) fail("a network may have {} to {} {}, not {}", least, most, what, count);
}

void require_scope_name(const std::string& name) {
  const bool plain = name.find_first_not_of("abcdefghijklmnopqrstuvwxyz0123456789_/") == std::string::npos;
  if (name.empty() || name.size() > kMaxNameLength || !plain)
    fail("'{}' cannot be the name of a layer", name.substr(0, kMaxNameLength));
}

void require_kernel_size(int size) {
  if (size < 1 || size > kMaxKernelSize || size % 2 == 0)
    fail("a kernel's size must be odd and from 1 to {}, not {}", kMaxKernelSize, size);
}

void check(const Conv& layer) {
  require_scope_name(layer.name);
  require_kernel_size(layer.size);
  require_count(layer.filters, 1, kMaxChannels, "filters in a layer");
  require_count(layer.stride, 1, kMaxStride, "pixels in a stride");
  require_count(layer.groups, 1, layer.filters, "groups in this layer");
}

void check(const MixedConv& layer) {
  require_count(std::ssize(layer.sizes), 1, kMaxMixedKernels, "kernel sizes in a layer");
  for (const int size : layer.sizes) check(Conv{layer.name, size, layer.filters, layer.stride});
}

void check(const Norm& layer) { require_scope_name(layer.name); }

void check(const Dense& layer) {
  require_scope_name(layer.name);
  require_count(layer.units, 1, kMaxChannels, "units in a layer");
}

void check(const SqueezeExcite& layer) {
  check(Dense{layer.reduce, layer.units});
  require_scope_name(layer.expand);
}

void check(const Eca& layer) {
  require_scope_name(layer.name);
  require_kernel_size(layer.size);
}

void check(Pool /*layer*/) {}

void check_layers(const Layers& layers) {
  require_count(std::ssize(layers), 0, kMaxLayersInBlock, "layers in a block");
  for (const Layer& layer : layers) std::visit([](const auto& kind) { check(kind); }, layer);
}

}  // namespace

std::string block_scope(int stage, int block) { return fmt::format("stage{}/block{}", stage + 1, block + 1); }

int output_channels(const Layer& layer, int inputs) {
  if (const auto* conv = std::get_if<Conv>(&layer)) return conv->filters;
  if (const auto* mixed = std::get_if<MixedConv>(&layer)) return mixed->filters;
  if (const auto* dense = std::get_if<Dense>(&layer)) return dense->units;
  return inputs;
}

int output_channels(const Layers& layers, int inputs) {
  int channels = inputs;
  for (const Layer& layer : layers) channels = output_channels(layer, channels);
  return channels;
}

void add_conv_norm(Layers& layers, Conv conv, Norm norm, std::optional<Pool> anti_alias) {
  const bool pools = anti_alias && conv.stride > 1;
  if (pools) conv.stride = 1;
  layers.emplace_back(std::move(conv));
  layers.emplace_back(std::move(norm));
  if (pools) layers.emplace_back(*anti_alias);
}

int round_channels(double channels, int divisor, double least_share) {
  const int nearest = std::max(divisor, static_cast<int>(channels + divisor / 2.0) / divisor * divisor);
  return nearest < least_share * channels ? nearest + divisor : nearest;
}

void validate(const Layout& layout) {
  require_count(layout.classes, 0, kMostClasses, "classes");
  if (!(layout.epsilon > 0 && layout.epsilon < 1))
    fail("batch norm's epsilon must lie between 0 and 1, not {}", layout.epsilon);
  require_count(std::ssize(layout.blocks), 1, kMaxBlocks, "blocks");
  for (const Block& block : layout.blocks) {
    require_scope_name(block.scope);
    check_layers(block.branch);
    check_layers(block.shortcut);
  }
}

}  // namespace resnet::convnet
