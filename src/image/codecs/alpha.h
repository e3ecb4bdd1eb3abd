#pragma once

#include "image/image.h"

/// Images of two or four channels, the last of which is alpha.
namespace resnet {

inline bool has_alpha(const Image& image) { return image.channels() == 2 || image.channels() == 4; }

/// The colours as they are stored.
Image without_alpha(const Image& image);

/// As it looks on a white page. `premultiplied` colours have been multiplied by alpha already.
Image on_white(const Image& image, bool premultiplied);

}  // namespace resnet
