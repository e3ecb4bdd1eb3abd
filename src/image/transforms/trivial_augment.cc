#include "image/transforms/trivial_augment.h"

#include <cmath>

#include "image/transforms/operations.h"

namespace resnet {

Image apply_operation(const Image& image, ImageOperation operation, double strength) {
  using enum ImageOperation;
  const double pixels = std::trunc(32 * strength);
  const double factor = 1 + kStrongestEnhancement * strength;
  switch (operation) {
    case Identity: break;
    case ShearX: return transformed(image, {1, 0.99 * strength, 0, 0, 1, 0});
    case ShearY: return transformed(image, {1, 0, 0, 0.99 * strength, 1, 0});
    case TranslateX: return transformed(image, {1, 0, -pixels, 0, 1, 0});
    case TranslateY: return transformed(image, {1, 0, 0, 0, 1, -pixels});
    case Rotate: return rotated(image, 135 * strength);
    case Brightness: return enhanced(image, Enhancement::Brightness, factor);
    case Color: return enhanced(image, Enhancement::Color, factor);
    case Contrast: return enhanced(image, Enhancement::Contrast, factor);
    case Sharpness: return enhanced(image, Enhancement::Sharpness, factor);
    case Posterize: return posterized(image, static_cast<int>(std::lrint(6 * std::abs(strength))));
    case Solarize: return solarized(image, 255 * (1 - std::abs(strength)));
    case AutoContrast: return with_full_contrast(image);
    case Equalize: return equalized(image);
  }
  return image;
}

Image trivial_augment(const Image& image, Random& random) {
  const auto operation = static_cast<ImageOperation>(random.below(kImageOperations));
  const double strength = static_cast<double>(random.below(31)) / 30;
  return apply_operation(image, operation, random.below(2) == 0 ? strength : -strength);
}

}  // namespace resnet
