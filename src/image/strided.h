#pragma once

#include <array>

#include "image/image.h"

namespace resnet {

/// The image whose sample (y, x, c) is `strides` times those after `first`. It shares that memory if its rows
/// are laid out as ours, and otherwise copies. Throws BadImage on a shape that no image of ours has.
Image image_over(const uint8_t* first, ImageShape shape, const std::array<int64_t, 3>& strides);

}  // namespace resnet
