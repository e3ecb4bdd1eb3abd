#pragma once

#include <optional>
#include <string>
#include <vector>

#include "models/convnet/family.h"

/// EfficientNets, MobileNets and their relatives: stages of inverted residual blocks, scaled in width and
/// depth.
namespace resnet::efficientnet {

enum class Kind {
  Plain,               ///< one convolution
  Separable,           ///< depthwise, then pointwise
  SeparableActivated,  ///< the same with an activation at the end and no shortcut, as in MobileNet V1
  Inverted,            ///< MBConv: pointwise expansion, depthwise, pointwise projection
  Fused,               ///< Fused-MBConv: one full convolution for the first two of those
  Universal,  ///< MobileNet V4's: Inverted, with either depthwise before the expansion, after, or both
};

/// Some equal blocks: a row of the table in the network's paper.
struct Row {
  Kind kind = Kind::Inverted;
  int repeats = 1;
  int size = 3;    ///< of the depthwise or the only spatial kernel; 0 leaves a Universal block's out
  int stride = 1;  ///< heeded in a stage's first block
  double expansion = 1;
  int filters = 0;
  double squeeze = 0;  ///< the ratio of squeeze-and-excitation; 0 for none

  std::optional<Activation> activation;  ///< in place of the design's
  bool shortcut = true;                  ///< wherever the shape allows one
  bool expands_filters = false;          ///< `expansion` multiplies the block's outputs, not its inputs
  int group_size = 0;                    ///< in place of depthwise, or of a Fused block's one group
  int first_size = 0;                    ///< of a Universal block's depthwise kernel before the expansion
  int mixed_sizes = 1;                   ///< MixNet's depthwise kernels are 3, 5, 7 and so on
  int expansion_parts = 1;               ///< and its pointwise convolutions may be split
  int projection_parts = 1;
};
using Stage = std::vector<Row>;

struct SqueezeStyle {
  std::optional<Activation> activation;  ///< in place of the block's
  bool hard_gate = false;
  bool of_expanded = false;  ///< the ratio is of the expanded channels, not of the block's inputs
  bool rounded = false;      ///< as other channels are
};

enum class Head {
  None,
  BeforePool,           ///< convolution and norm
  AfterPool,            ///< a dense layer
  AfterPoolUnbiased,    ///< the same without a bias
  AfterPoolNormalized,  ///< the same with a norm for a bias
};

/// Whether the width multiplier applies to a layer.
enum class Scaling { Fixed, Scaled, OnlyUp };

struct Design {
  std::vector<Stage> stages;
  Activation activation = Activation::Relu;
  SqueezeStyle squeeze;
  int stem_filters = 32;
  int stem_size = 3;
  Scaling stem_scaling = Scaling::Scaled;
  Head head = Head::BeforePool;
  int head_filters = 1280;
  Scaling head_scaling = Scaling::Fixed;

  double width = 1;
  int divisor = 8;           ///< see `round_channels`
  double least_share = 0.9;  ///< likewise
  double depth = 1;
  bool depth_to_nearest = false;  ///< else a stage's depth is rounded up
  bool fixed_end_depths = false;  ///< the first and the last stage are not deepened

  std::optional<convnet::Pool> anti_alias;
  double epsilon = 1e-5;
  bool same_padding = false;
};

/// The design of timm's network of that name.
std::optional<Design> find_design(const std::string& name);

/// `depths` replace those of the stages that repeat one kind of block.
convnet::Layout lay_out(const Design& design, const convnet::Depths& depths);

}  // namespace resnet::efficientnet
