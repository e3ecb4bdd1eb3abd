// From a design to its layers.
#include <algorithm>
#include <cmath>

#include "models/resnet_variants/design.h"

namespace resnet::resnet_variants {
namespace {

using convnet::add_conv_norm;
using convnet::Block;
using convnet::Conv;
using convnet::Layers;
using convnet::Norm;
using convnet::Pool;

constexpr Activation kRelu = Activation::Relu;
constexpr int kBottleneckExpansion = 4;
constexpr int kFirstStageFilters = 64;

Layers stem_convolutions(const Design& design) {
  const int filters = design.stem_filters;
  if (design.stem == Stem::Large) return {Conv{"conv1", 7, filters, 2}, Norm{"bn1", kRelu}};
  const int second = filters / 2;
  const int first = design.stem == Stem::Tiered ? second * 3 / 4 : second;
  return {Conv{"conv1/0", 3, first, 2}, Norm{"conv1/1", kRelu},  //
          Conv{"conv1/3", 3, second},   Norm{"conv1/4", kRelu},  //
          Conv{"conv1/6", 3, filters},  Norm{"bn1", kRelu}};
}

Layers stem(const Design& design) {
  Layers layers = stem_convolutions(design);
  if (!design.stem_pools) {
    add_conv_norm(layers, {"maxpool/0", 3, design.stem_filters, 2}, {"maxpool/1", kRelu});
    return layers;
  }
  if (design.anti_alias == Pool::Blur) layers.emplace_back(Pool::MaxUnstrided);
  layers.emplace_back(design.anti_alias.value_or(Pool::Max));
  return layers;
}

Layers basic_branch(const Design& design, int filters, int stride) {
  Layers layers;
  add_conv_norm(layers, {"conv1", 3, filters, stride}, {"bn1", kRelu}, design.anti_alias);
  add_conv_norm(layers, {"conv2", 3, filters}, {.name = "bn2", .ends_branch = true});
  return layers;
}

// Xie et al. 2017, figure 3(c). With one group, it is the bottleneck of a plain or a wide ResNet.
Layers bottleneck_branch(const Design& design, int filters, int stride) {
  const int inner = filters * design.group_size / kFirstStageFilters * design.groups;
  Layers layers;
  add_conv_norm(layers, {"conv1", 1, inner / design.first_divisor}, {"bn1", kRelu});
  add_conv_norm(layers, {"conv2", 3, inner, stride, design.groups}, {"bn2", kRelu}, design.anti_alias);
  add_conv_norm(layers, {"conv3", 1, kBottleneckExpansion * filters}, {.name = "bn3", .ends_branch = true});
  return layers;
}

// Wang et al. 2020, equation 12: an odd size near (log2(channels) + 1) / 2.
int eca_size(int channels) {
  const int size = static_cast<int>((std::log2(channels) + 1) / 2);
  return std::max(3, size % 2 == 1 ? size : size + 1);
}

void add_gate(Layers& layers, const Design& design, int channels) {
  if (design.gate == Gate::Eca) layers.emplace_back(convnet::Eca{"se/conv", eca_size(channels)});
  if (design.gate == Gate::SqueezeExcite) {
    const int units = convnet::round_channels(channels * design.squeeze_ratio);
    layers.emplace_back(convnet::SqueezeExcite{"se/fc1", "se/fc2", units});
  }
}

Layers projection(const Design& design, int filters, int stride) {
  if (design.shortcut != Shortcut::Pooled) {
    const int size = design.shortcut == Shortcut::Strided3x3 && stride > 1 ? 3 : 1;
    return {Conv{"downsample/0", size, filters, stride}, Norm{"downsample/1"}};
  }
  Layers layers;
  if (stride > 1) layers.emplace_back(Pool::AverageCeil);
  add_conv_norm(layers, {"downsample/1", 1, filters}, {"downsample/2"});
  return layers;
}

Block residual_block(const Design& design, int stage, int index, int inputs) {
  const int stride = stage > 0 && index == 0 ? 2 : 1;
  const int filters = design.filters.at(stage);
  Layers branch = design.bottleneck.at(stage) ? bottleneck_branch(design, filters, stride)
                                              : basic_branch(design, filters, stride);
  const int outputs = output_channels(branch, inputs);
  add_gate(branch, design, outputs);
  const bool resizes = stride > 1 || outputs != inputs;
  return {convnet::block_scope(stage, index), branch, convnet::Residual::Always,
          resizes ? projection(design, outputs, stride) : Layers(), kRelu};
}

}  // namespace

convnet::Layout lay_out(const Design& design, const convnet::Depths& depths) {
  std::vector<Block> blocks = {{"stem", stem(design)}};
  int channels = design.stem_filters;
  for (int stage = 0; stage < kStages; ++stage) {
    const int depth = stage < std::ssize(depths) ? depths[stage] : design.depths.at(stage);
    for (int index = 0; index < depth; ++index) {
      blocks.push_back(residual_block(design, stage, index, channels));
      channels = output_channels(blocks.back().branch, channels);
    }
  }
  blocks.push_back({"head", {Pool::Global}});
  return {.blocks = std::move(blocks)};
}

}  // namespace resnet::resnet_variants
