#include "image/strided.h"

#include <fmt/core.h>

#include "image/codecs/codecs.h"

namespace resnet {
namespace {

template <int kChannels>
void gather_row(const uint8_t* __restrict from, int width, int64_t column, int64_t channel,
                uint8_t* __restrict to) {
  for (int64_t x = 0; x < width; ++x) {
    for (int c = 0; c < kChannels; ++c) to[x * kChannels + c] = from[x * column + c * channel];
  }
}

}  // namespace

Image image_over(const uint8_t* first, ImageShape shape, const std::array<int64_t, 3>& strides) {
  if (shape.channels != 1 && shape.channels != 3)
    throw BadImage(fmt::format("its pixels have {} channels; give 1 for grey, or 3 for RGB", shape.channels));
  checked_shape(first == nullptr ? 0 : shape.height, shape.width, shape.channels);
  const auto [row, column, channel] = strides;
  if (column == shape.channels && (channel == 1 || shape.channels == 1))
    return {shape, {std::shared_ptr<void>(), const_cast<uint8_t*>(first)}, row};
  Image image(shape);
  const auto gather = shape.channels == 1 ? gather_row<1> : gather_row<3>;
  for (int y = 0; y < shape.height; ++y) gather(first + y * row, shape.width, column, channel, image.row(y));
  return image;
}

}  // namespace resnet
