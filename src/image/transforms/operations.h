#pragma once

#include <array>

#include "core/function_ref.h"
#include "image/image.h"

/// The changes that augmentation policies choose among. Each gives what Pillow's does, up to 13.0.
namespace resnet {

struct Sampling {
  enum class Kind { Nearest, Bicubic };
  Kind kind = Kind::Nearest;
  /// For each channel, where there is no pixel.
  std::array<uint8_t, 3> fill = {};
};

/// The result's point (x, y) shows the image's (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
Image transformed(const Image& image, const std::array<double, 6>& m, const Sampling& sampling = {});
/// Anticlockwise, about the centre.
Image rotated(const Image& image, double degrees, const Sampling& sampling = {});

enum class Enhancement { Brightness, Color, Contrast, Sharpness };
/// A `factor` of 1 changes nothing, and 0 gives black, grey, flat or blurred.
Image enhanced(const Image& image, Enhancement enhancement, double factor);

Image with_levels(const Image& image, FunctionRef<int(int level)> new_level);
Image posterized(const Image& image, int bits_lost);
/// Inverts the levels from `threshold` up.
Image solarized(const Image& image, double threshold);
Image with_full_contrast(const Image& image);
Image equalized(const Image& image);

}  // namespace resnet
