#include "image/codecs/alpha.h"

#include <algorithm>

namespace resnet {
namespace {

constexpr int kWhite = 255, kOpaque = 255;

template <class Blend>
Image blended(const Image& image, Blend blend) {
  const int colours = image.channels() - 1;
  Image result({image.height(), image.width(), colours});
  for (int y = 0; y < image.height(); ++y) {
    const uint8_t* in = image.row(y);
    uint8_t* out = result.row(y);
    for (int x = 0; x < image.width(); ++x, in += colours + 1) {
      for (int c = 0; c < colours; ++c) *out++ = blend(in[c], in[colours]);
    }
  }
  return result;
}

}  // namespace

Image without_alpha(const Image& image) {
  return blended(image, [](int colour, int /*alpha*/) { return colour; });
}

Image on_white(const Image& image, bool premultiplied) {
  if (premultiplied)
    return blended(image, [](int colour, int alpha) { return std::min(colour + kOpaque - alpha, kWhite); });
  return blended(image, [](int colour, int alpha) {
    return (colour * alpha + kWhite * (kOpaque - alpha) + kOpaque / 2) / kOpaque;
  });
}

}  // namespace resnet
