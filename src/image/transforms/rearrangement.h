#pragma once

#include <span>
#include <vector>

#include "image/image.h"

/// Flips, quarter turns and shifts, which move the pixels of a model's input and change none.
namespace resnet {

/// Applied in the order of the fields.
struct Rearrangement {
  bool transpose = false;  ///< needs a square image
  bool flip_horizontally = false;
  bool flip_vertically = false;
  /// Moves the picture down and to the right by so many pixels, and mirrors it into the gap.
  int shift = 0;
};

/// What leaves an image's class the same.
struct Symmetries {
  bool horizontal_flip = false;
  bool vertical_flip = false;
  bool quarter_turns = false;
};

/// Every way of combining them, each once. The first changes nothing.
std::vector<Rearrangement> combinations(const Symmetries& symmetries);

/// `from` and `to` each hold one image of `shape`, in values of any one type, and must not overlap.
void rearrange(std::span<const std::byte> from, const ImageShape& shape, const Rearrangement& how,
               std::span<std::byte> to);

}  // namespace resnet
