#include "image/image.h"

#include <algorithm>
#include <cstdlib>

#include "core/error.h"

namespace resnet {

Image::Image(ImageShape shape)
    : Image(shape, {static_cast<uint8_t*>(std::malloc(std::max<int64_t>(shape.values(), 1))), std::free}) {
  if (pixels_) return;
  throw OutOfResources(
      fmt::format("out of memory for an image of {}x{} pixels; free some, or lower --loader_threads",
                  shape.width, shape.height));
}

Image::Image(ImageShape shape, std::shared_ptr<uint8_t> pixels, std::optional<int64_t> row_stride)
    : shape_(shape), stride_(row_stride.value_or(row_bytes())), pixels_(std::move(pixels)) {}

Image Image::crop(const Rect& rect) const {
  Image part = *this;
  part.shape_ = {rect.height, rect.width, channels()};
  part.pixels_ = {pixels_, part.row(rect.top) + int64_t{rect.left} * channels()};
  return part;
}

Image with_channels(const Image& image, int channels) {
  if (image.channels() == channels) return image;
  Image result({image.height(), image.width(), channels});
  const int width = image.width();
  for (int y = 0; y < image.height(); ++y) {
    const uint8_t* in = image.row(y);
    uint8_t* out = result.row(y);
    if (channels == 3) {
      for (int x = 0; x < width; ++x, out += 3) out[0] = out[1] = out[2] = in[x];
    } else {
      for (int x = 0; x < width; ++x, in += 3)
        out[x] = (in[0] * 19595 + in[1] * 38470 + in[2] * 7471 + 32768) >> 16;
    }
  }
  return result;
}

}  // namespace resnet
