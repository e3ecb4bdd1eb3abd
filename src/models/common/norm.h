#pragma once

#include <array>
#include <string_view>

#include "resnet/layers.h"

namespace resnet {

/// Ways to normalise each position's channels.
enum class Norm {
  Layer,
  Rms,     ///< divides by the root mean square, and has no "beta"
  Simple,  ///< timm's: divides by the unbiased deviation without centring, and has no "beta"
};

/// In the enumerators' order. Checkpoints store them.
inline constexpr std::array<std::string_view, 3> kNormNames = {"layer", "rms", "simple"};

inline constexpr double kLeastEpsilon = 1e-30;
inline constexpr double kMostLayerScale = 100;

Value normalize(const Scope& scope, Value x, Norm norm, double epsilon);

/// The dense layer that ends a residual branch, times the variable "scale" unless `layer_scale`, its starting
/// value, is 0.
Value branch_output(const Scope& scope, Value x, const DenseLayer& layer, double layer_scale);

}  // namespace resnet
