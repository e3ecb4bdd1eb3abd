#pragma once

#include "core/random.h"
#include "image/transforms/operations.h"

/// RandAugment (Cubuk et al. 2020) as timm's "rand-mM-mstd0.5-inc1" has it: every operation grows with the
/// magnitude, which runs from 0 to 10.
namespace resnet {

enum class RandOperation {
  AutoContrast,
  Equalize,
  Invert,
  Rotate,
  Posterize,
  Solarize,
  SolarizeAdd,
  Color,
  Contrast,
  Brightness,
  Sharpness,
  ShearX,
  ShearY,
  TranslateX,
  TranslateY,
};
inline constexpr int kRandOperations = 15;

/// A negative `magnitude` gives the other direction, where there are two.
Image apply_operation(const Image& image, RandOperation operation, double magnitude,
                      const Sampling& sampling);

/// Draws two operations, and applies each half the time, at about `magnitude`.
Image rand_augment(Image image, double magnitude, const Sampling& sampling, Random& random);

}  // namespace resnet
