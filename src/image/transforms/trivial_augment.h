#pragma once

#include "core/random.h"
#include "image/image.h"

/// TrivialAugment (Müller and Hutter 2021) over its wide range: one operation, at one strength, for each
/// image.
namespace resnet {

enum class ImageOperation {
  Identity,
  ShearX,
  ShearY,
  TranslateX,
  TranslateY,
  Rotate,
  Brightness,
  Color,
  Contrast,
  Sharpness,
  Posterize,
  Solarize,
  AutoContrast,
  Equalize,
};
inline constexpr int kImageOperations = 14;
inline constexpr double kStrongestEnhancement = 0.99;

/// `strength` runs from -1 to 1, which is a shear or an enhancement of 0.99, 32 pixels, 135 degrees, two bits
/// left, or all levels inverted. As in Pillow: the nearest pixel, and black where there is none.
Image apply_operation(const Image& image, ImageOperation operation, double strength);

/// Any operation, at any of 31 strengths, in either direction.
Image trivial_augment(const Image& image, Random& random);

}  // namespace resnet
