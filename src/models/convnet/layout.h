#pragma once

#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "models/common/activation.h"
#include "models/family.h"

/// A network of convolutions and batch norm, layer by layer, as plain data. EfficientNets, MobileNets,
/// RegNets and the variants of ResNet each lay their networks out in these terms, and share all that follows
/// from it. A layer's name is its scope within the block, and that of timm's module with '/' for '.'.
namespace resnet::convnet {

struct Conv {
  std::string name;
  int size = 1;
  int filters = 0;
  int stride = 1;
  int groups = 1;
  bool operator==(const Conv&) const = default;
};

/// Splits the channels into one part for each kernel size (Tan and Le 2019, MixConv).
struct MixedConv {
  std::string name;
  std::vector<int> sizes;
  int filters = 0;
  int stride = 1;
  bool depthwise = false;
  bool operator==(const MixedConv&) const = default;
};

/// Batch norm, and then the activation.
struct Norm {
  std::string name;
  std::optional<Activation> activation;
  bool ends_branch = false;  ///< so that a gamma of 0 here makes a residual block the identity
  bool operator==(const Norm&) const = default;
};

struct Dense {
  std::string name;
  int units = 0;
  bool bias = true;
  std::optional<Activation> activation;
  bool operator==(const Dense&) const = default;
};

/// Scales each channel by a gate that two dense layers make of all channels' means (Hu et al. 2018).
struct SqueezeExcite {
  std::string reduce;  ///< the first layer's name
  std::string expand;  ///< the second's
  int units = 0;       ///< between them
  Activation activation = Activation::Relu;
  bool hard_gate = false;  ///< the hard sigmoid, in place of the sigmoid
  bool operator==(const SqueezeExcite&) const = default;
};

/// Efficient channel attention: the gate is a convolution along the channels' means (Wang et al. 2020).
struct Eca {
  std::string name;
  int size = 3;
  bool operator==(const Eca&) const = default;
};

/// All but `Global` and `MaxUnstrided` halve the height and the width.
enum class Pool {
  Global,          ///< the mean of each channel
  Max,             ///< 3x3
  MaxUnstrided,    ///< 3x3
  Average,         ///< 2x2; an odd last row or column is dropped
  AverageCeil,     ///< 2x2; an odd last row or column is kept
  Blur,            ///< the 3x3 binomial filter over a mirrored border (Zhang 2019)
  BlurZeroPadded,  ///< the same over a border of zeros
};

using Layer = std::variant<Conv, MixedConv, Norm, Dense, SqueezeExcite, Eca, Pool>;
using Layers = std::vector<Layer>;

enum class Residual {
  Never,
  Always,
  IfSameWidth,  ///< where the block leaves the number of channels as it was
};

/// activation(branch(x) + shortcut(x)), or activation(branch(x)) unless it is residual.
struct Block {
  std::string scope;  ///< such as "stem" or "stage2/block1"
  Layers branch;
  Residual residual = Residual::Never;
  Layers shortcut;  ///< none is the identity
  std::optional<Activation> activation;
  bool operator==(const Block&) const = default;
};

struct Layout {
  std::string name;           ///< for people
  std::vector<Block> blocks;  ///< from the images to the features
  double epsilon = 1e-5;      ///< batch norm's
  bool same_padding = false;  ///< TensorFlow's, in place of equal padding on every side
  int classes = 0;            ///< 0: no classifier
  ClassifierInit classifier_init = ClassifierInit::Glorot;
  bool zero_gamma = false;
};

/// "stage1/block1" for 0 and 0.
std::string block_scope(int stage, int block);

/// The channels that come out of layers into which `inputs` go.
int output_channels(const Layer& layer, int inputs);
int output_channels(const Layers& layers, int inputs);

/// Appends a convolution and its norm. With `anti_alias`, that pool halves the image in place of a stride.
void add_conv_norm(Layers& layers, Conv conv, Norm norm, std::optional<Pool> anti_alias = std::nullopt);

/// The nearest positive multiple of `divisor`, or the next one if that is below `least_share` of `channels`.
int round_channels(double channels, int divisor = 8, double least_share = 0.9);

/// Throws Error unless every size is sane and every name can be a scope.
void validate(const Layout& layout);

}  // namespace resnet::convnet
