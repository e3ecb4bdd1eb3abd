#include "image/color_jitter.h"

#include <array>

#include "image/trivial_augment.h"

namespace resnet {

Image color_jitter(Image image, double amount, Random& random) {
  std::array operations = {ImageOperation::Brightness, ImageOperation::Contrast, ImageOperation::Color};
  for (int64_t left = std::ssize(operations); left > 1; --left)
    std::swap(operations.at(left - 1), operations.at(random.below(left)));
  for (const ImageOperation operation : operations)
    image = apply_operation(image, operation, random.uniform(-amount, amount) / kStrongestEnhancement);
  return image;
}

}  // namespace resnet
