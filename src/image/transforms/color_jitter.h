#pragma once

#include "core/random.h"
#include "image/image.h"

namespace resnet {

/// As torchvision's ColorJitter: multiplies brightness, contrast and saturation, in any order, each by a
/// factor from 1 - `amount` to 1 + `amount`.
Image color_jitter(Image image, double amount, Random& random);

}  // namespace resnet
