// From a design's table to its layers.
#include <algorithm>
#include <cmath>

#include "models/efficientnet/design.h"

namespace resnet::efficientnet {
namespace {

using convnet::add_conv_norm;
using convnet::Block;
using convnet::Conv;
using convnet::Dense;
using convnet::Layers;
using convnet::MixedConv;
using convnet::Norm;
using convnet::Pool;
using convnet::Residual;
using convnet::round_channels;
using convnet::SqueezeExcite;

/// Halves go to the even side, as in Python, by which the published networks were sized.
int nearest(double value) { return static_cast<int>(std::nearbyint(value)); }

int widened(const Design& design, int filters, Scaling scaling = Scaling::Scaled) {
  if (scaling == Scaling::Fixed) return filters;
  const int scaled = round_channels(filters * design.width, design.divisor, design.least_share);
  return scaling == Scaling::OnlyUp ? std::max(filters, scaled) : scaled;
}

/// The row of each block. The stage is deepened as a whole, and its last rows gain first.
Stage deepened(const Design& design, const Stage& stage, double depth) {
  int unscaled = 0;
  for (const Row& row : stage) unscaled += row.repeats;
  int scaled = design.depth_to_nearest ? std::max(1, nearest(unscaled * depth))
                                       : static_cast<int>(std::ceil(unscaled * depth));
  Stage blocks;
  for (auto row = stage.rbegin(); row != stage.rend(); ++row) {
    const int repeats = std::max(1, nearest(static_cast<double>(row->repeats) / unscaled * scaled));
    blocks.insert(blocks.begin(), repeats, *row);
    unscaled -= row->repeats;
    scaled -= repeats;
  }
  return blocks;
}

/// Lays out the branch of one block.
class Branch {
 public:
  Branch(const Design& design, const Row& row, int inputs, int stride)
      : design_(design),
        row_(row),
        activation_(row.activation.value_or(design.activation)),
        stride_(stride),
        inputs_(inputs),
        outputs_(widened(design, row.filters)),
        expanded_(round_channels((row.expands_filters ? outputs_ : inputs) * row.expansion)) {
    switch (row.kind) {
      case Kind::Plain: plain(); break;
      case Kind::Separable: separable(last_norm("bn2")); break;
      case Kind::SeparableActivated: separable({"bn2", activation_}); break;
      case Kind::Inverted: inverted(); break;
      case Kind::Fused: fused(); break;
      case Kind::Universal: universal(); break;
    }
  }

  const Layers& layers() const { return layers_; }

 private:
  void plain() { spatial({"conv", row_.size, outputs_, stride_}, {"bn1", activation_}); }

  void separable(const Norm& last) {
    spatial(depthwise("conv_dw", row_.size, inputs_, stride_), {"bn1", activation_});
    squeeze_excite(inputs_);
    pointwise("conv_pw", outputs_, last);
  }

  // Sandler et al. 2018, figure 3(b).
  void inverted() {
    pointwise("conv_pw", expanded_, {"bn1", activation_}, row_.expansion_parts);
    if (row_.mixed_sizes > 1) {
      mixed_depthwise("conv_dw", {"bn2", activation_});
    } else {
      spatial(depthwise("conv_dw", row_.size, expanded_, stride_), {"bn2", activation_});
    }
    squeeze_excite(expanded_);
    pointwise("conv_pwl", outputs_, last_norm("bn3"), row_.projection_parts);
  }

  // Tan and Le 2021, figure 2.
  void fused() {
    const int groups = row_.group_size > 0 ? expanded_ / row_.group_size : 1;
    spatial({"conv_exp", row_.size, expanded_, stride_, groups}, {"bn1", activation_});
    squeeze_excite(expanded_);
    pointwise("conv_pwl", outputs_, last_norm("bn2"));
  }

  // Qin et al. 2024, figure 4.
  void universal() {
    const bool has_middle = row_.size > 0;
    if (row_.first_size > 0)
      spatial(depthwise("dw_start/conv", row_.first_size, inputs_, has_middle ? 1 : stride_),
              {"dw_start/bn"});
    pointwise("pw_exp/conv", expanded_, {"pw_exp/bn", activation_});
    if (has_middle)
      spatial(depthwise("dw_mid/conv", row_.size, expanded_, stride_), {"dw_mid/bn", activation_});
    pointwise("pw_proj/conv", outputs_, last_norm("pw_proj/bn"));
  }

  static Norm last_norm(const char* name) { return {.name = name, .ends_branch = true}; }

  Conv depthwise(const char* name, int size, int channels, int stride) const {
    return {name, size, channels, stride, channels / std::max(row_.group_size, 1)};
  }

  void spatial(const Conv& conv, const Norm& norm) { add_conv_norm(layers_, conv, norm, design_.anti_alias); }

  void pointwise(const char* name, int filters, const Norm& norm, int parts = 1) {
    if (parts > 1) {
      layers_.emplace_back(MixedConv{name, std::vector<int>(parts, 1), filters});
    } else {
      layers_.emplace_back(Conv{name, 1, filters});
    }
    layers_.emplace_back(norm);
  }

  void mixed_depthwise(const char* name, const Norm& norm) {
    MixedConv mixed = {.name = name, .filters = expanded_, .stride = stride_, .depthwise = true};
    for (int part = 0; part < row_.mixed_sizes; ++part) mixed.sizes.push_back(row_.size + 2 * part);
    layers_.emplace_back(mixed);
    layers_.emplace_back(norm);
  }

  void squeeze_excite(int channels) {
    if (row_.squeeze == 0) return;
    const SqueezeStyle& style = design_.squeeze;
    const double units = channels * (style.of_expanded ? row_.squeeze : row_.squeeze / row_.expansion);
    layers_.emplace_back(SqueezeExcite{
        .reduce = "se/conv_reduce",
        .expand = "se/conv_expand",
        .units = style.rounded ? round_channels(units, design_.divisor, design_.least_share) : nearest(units),
        .activation = style.activation.value_or(activation_),
        .hard_gate = style.hard_gate});
  }

  const Design& design_;
  const Row& row_;
  Activation activation_;
  int stride_;
  int inputs_;
  int outputs_;
  int expanded_;
  Layers layers_;
};

Layers stem(const Design& design) {
  const int filters = widened(design, design.stem_filters, design.stem_scaling);
  return {Conv{"conv_stem", design.stem_size, filters, 2}, Norm{"bn1", design.activation}};
}

Layers head(const Design& design) {
  const int filters = widened(design, design.head_filters, design.head_scaling);
  const Activation activation = design.activation;
  switch (design.head) {
    case Head::None: break;
    case Head::BeforePool: return {Conv{"conv_head", 1, filters}, Norm{"bn2", activation}, Pool::Global};
    case Head::AfterPool: return {Pool::Global, Dense{"conv_head", filters, /*bias=*/true, activation}};
    case Head::AfterPoolUnbiased:
      return {Pool::Global, Dense{"conv_head", filters, /*bias=*/false, activation}};
    case Head::AfterPoolNormalized:
      return {Pool::Global, Dense{"conv_head", filters, /*bias=*/false}, Norm{"norm_head", activation}};
  }
  return {Pool::Global};
}

Stage blocks_of_stage(const Design& design, int index, const convnet::Depths& depths) {
  const Stage& stage = design.stages[index];
  if (stage.size() == 1 && index < std::ssize(depths)) return Stage(depths[index], stage[0]);
  const bool at_end = index == 0 || index + 1 == std::ssize(design.stages);
  return deepened(design, stage, at_end && design.fixed_end_depths ? 1 : design.depth);
}

}  // namespace

convnet::Layout lay_out(const Design& design, const convnet::Depths& depths) {
  std::vector<Block> blocks = {{"stem", stem(design)}};
  int channels = output_channels(blocks[0].branch, 0);
  for (int stage = 0; stage < std::ssize(design.stages); ++stage) {
    const Stage rows = blocks_of_stage(design, stage, depths);
    for (int index = 0; index < std::ssize(rows); ++index) {
      const Row& row = rows[index];
      const int stride = index == 0 ? row.stride : 1;
      const bool may_add = row.shortcut && stride == 1 && row.kind != Kind::SeparableActivated;
      blocks.push_back({convnet::block_scope(stage, index), Branch(design, row, channels, stride).layers(),
                        may_add ? Residual::IfSameWidth : Residual::Never});
      channels = output_channels(blocks.back().branch, channels);
    }
  }
  blocks.push_back({"head", head(design)});
  return {.blocks = std::move(blocks), .epsilon = design.epsilon, .same_padding = design.same_padding};
}

}  // namespace resnet::efficientnet
