#include "image/transforms/rand_augment.h"

#include <algorithm>
#include <cmath>

namespace resnet {
namespace {

constexpr double kLargestMagnitude = 10;

}  // namespace

Image apply_operation(const Image& image, RandOperation operation, double magnitude,
                      const Sampling& sampling) {
  using enum RandOperation;
  const double strength = magnitude / kLargestMagnitude;
  const auto whole_share_of = [&](int most) { return static_cast<int>(std::abs(strength) * most); };
  const double factor = std::max(0.1, 1 + strength * 0.9), shear = strength * 0.3, shift = strength * 0.45;
  switch (operation) {
    case AutoContrast: return with_full_contrast(image);
    case Equalize: return equalized(image);
    case Invert: return solarized(image, 0);
    case Rotate: return rotated(image, strength * 30, sampling);
    case Posterize: return posterized(image, 4 + whole_share_of(4));
    case Solarize: return solarized(image, 256 - whole_share_of(256));
    case SolarizeAdd:
      return with_levels(image, [&](int level) { return level < 128 ? level + whole_share_of(110) : level; });
    case Color: return enhanced(image, Enhancement::Color, factor);
    case Contrast: return enhanced(image, Enhancement::Contrast, factor);
    case Brightness: return enhanced(image, Enhancement::Brightness, factor);
    case Sharpness: return enhanced(image, Enhancement::Sharpness, factor);
    case ShearX: return transformed(image, {1, shear, 0, 0, 1, 0}, sampling);
    case ShearY: return transformed(image, {1, 0, 0, shear, 1, 0}, sampling);
    case TranslateX: return transformed(image, {1, 0, shift * image.width(), 0, 1, 0}, sampling);
    case TranslateY: break;
  }
  return transformed(image, {1, 0, 0, 0, 1, shift * image.height()}, sampling);
}

Image rand_augment(Image image, double magnitude, const Sampling& sampling, Random& random) {
  constexpr int kDraws = 2;
  constexpr double kDeviation = 0.5;
  for (int draw = 0; draw < kDraws; ++draw) {
    const auto operation = static_cast<RandOperation>(random.below(kRandOperations));
    if (random.below(2) == 0) continue;
    const double size = std::clamp(magnitude + kDeviation * random.normal(), 0.0, kLargestMagnitude);
    image = apply_operation(image, operation, random.below(2) == 0 ? size : -size, sampling);
  }
  return image;
}

}  // namespace resnet
