#include "image/transforms/color_jitter.h"

#include <array>

#include "core/shuffle.h"
#include "image/transforms/trivial_augment.h"

namespace resnet {

Image color_jitter(Image image, double amount, Random& random) {
  std::array operations = {ImageOperation::Brightness, ImageOperation::Contrast, ImageOperation::Color};
  shuffle(operations, random);
  for (const ImageOperation operation : operations)
    image = apply_operation(image, operation, random.uniform(-amount, amount) / kStrongestEnhancement);
  return image;
}

}  // namespace resnet
