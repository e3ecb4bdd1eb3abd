#include "image/transforms/rearrangement.h"

#include <algorithm>
#include <cstring>

#include "core/error.h"

namespace resnet {
namespace {

bool is_among(const Rearrangement& how, const Symmetries& symmetries) {
  if (symmetries.quarter_turns) {
    // Each of the three is a reflection, and two reflections make a turn.
    const int reflections = int{how.transpose} + int{how.flip_horizontally} + int{how.flip_vertically};
    return reflections % 2 == 0 || symmetries.horizontal_flip || symmetries.vertical_flip;
  }
  return !how.transpose && (symmetries.horizontal_flip || !how.flip_horizontally) &&
         (symmetries.vertical_flip || !how.flip_vertically);
}

/// Where a place along one axis was before the flip and the shift.
int source_of(int place, int length, bool flip, int shift) {
  const int last = length - 1;
  const int unshifted = place - shift;
  const int mirrored = unshifted > last ? 2 * last - unshifted : std::abs(unshifted);
  const int inside = std::clamp(mirrored, 0, last);
  return flip ? last - inside : inside;
}

}  // namespace

std::vector<Rearrangement> combinations(const Symmetries& symmetries) {
  std::vector<Rearrangement> all;
  for (const bool transpose : {false, true}) {
    for (const bool vertically : {false, true}) {
      for (const bool horizontally : {false, true}) {
        const Rearrangement how = {transpose, horizontally, vertically};
        if (is_among(how, symmetries)) all.push_back(how);
      }
    }
  }
  return all;
}

void rearrange(std::span<const std::byte> from, const ImageShape& shape, const Rearrangement& how,
               std::span<std::byte> to) {
  if (how.transpose && shape.height != shape.width)
    fail("an image of {}x{} cannot be turned, since it is not square", shape.height, shape.width);
  const int64_t pixel_bytes = std::ssize(from) / shape.pixels();
  std::byte* next = to.data();
  for (int y = 0; y < shape.height; ++y) {
    const int64_t row = source_of(y, shape.height, how.flip_vertically, how.shift);
    for (int x = 0; x < shape.width; ++x, next += pixel_bytes) {
      const int64_t column = source_of(x, shape.width, how.flip_horizontally, how.shift);
      const int64_t pixel = how.transpose ? column * shape.width + row : row * shape.width + column;
      std::memcpy(next, from.data() + pixel * pixel_bytes, pixel_bytes);
    }
  }
}

}  // namespace resnet
