#pragma once

#include <array>
#include <optional>
#include <string>

#include "models/convnet/family.h"

/// The ResNets of timm and torchvision that are not the plain one: ResNet-D, ResNeXt, wide, gated and others.
namespace resnet::resnet_variants {

inline constexpr int kStages = 4;

enum class Stem {
  Large,   ///< one 7x7 convolution
  Deep,    ///< three 3x3 ones (He et al. 2019, ResNet-C)
  Tiered,  ///< the same, with a narrower first
};

enum class Shortcut {
  Strided,     ///< a 1x1 convolution with the stride
  Strided3x3,  ///< a 3x3 one, wherever it strides
  Pooled,      ///< an average pool, and then a 1x1 convolution (ResNet-D)
};

enum class Gate { None, SqueezeExcite, Eca };

struct Design {
  std::array<int, kStages> depths = {};
  std::array<bool, kStages> bottleneck = {true, true, true, true};
  std::array<int, kStages> filters = {64, 128, 256, 512};  ///< a bottleneck's output has four times as many

  Stem stem = Stem::Large;
  int stem_filters = 64;   ///< that come out of it
  bool stem_pools = true;  ///< else a convolution with a stride follows it, as in ResNet-RS
  Shortcut shortcut = Shortcut::Strided;
  std::optional<convnet::Pool> anti_alias;

  int groups = 1;          ///< of a bottleneck's 3x3 convolution
  int group_size = 64;     ///< in a stage of 64 filters
  int first_divisor = 1;   ///< a bottleneck's first convolution is this much narrower than its second
  Gate gate = Gate::None;  ///< at the end of each branch
  double squeeze_ratio = 1.0 / 16;
};

/// The design of timm's network of that name.
std::optional<Design> find_design(const std::string& name);

/// `depths`, unless empty, replace the design's.
convnet::Layout lay_out(const Design& design, const convnet::Depths& depths);

}  // namespace resnet::resnet_variants
