#include "image/trivial_augment.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

namespace resnet {
namespace {

using Levels = std::array<uint8_t, 256>;
using Histogram = std::array<int64_t, 256>;

// `value` is given the row, and the place in it.
template <class Function>
Image generated(const ImageShape& shape, const Function& value) {
  Image result(shape);
  for (int y = 0; y < shape.height; ++y) {
    uint8_t* row = result.row(y);
    for (int i = 0; i < shape.width * shape.channels; ++i) row[i] = static_cast<uint8_t>(value(y, i));
  }
  return result;
}

// The result's point (x, y) shows the image's (m[0] x + m[1] y + m[2], m[3] x + m[4] y + m[5]).
Image transformed(const Image& image, const std::array<double, 6>& m) {
  const int channels = image.channels();
  Image result(image.shape());
  for (int y = 0; y < image.height(); ++y) {
    for (int x = 0; x < image.width(); ++x) {
      const double u = m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2],
                   v = m[3] * (x + 0.5) + m[4] * (y + 0.5) + m[5];
      const bool inside = u >= 0 && u < image.width() && v >= 0 && v < image.height();
      for (int c = 0; c < channels; ++c)
        result.row(y)[x * channels + c] =
            inside ? image.row(static_cast<int>(v))[static_cast<int>(u) * channels + c] : 0;
    }
  }
  return result;
}

Image rotated(const Image& image, double degrees) {
  const double c = std::cos(degrees * std::numbers::pi / 180), s = std::sin(degrees * std::numbers::pi / 180);
  const double x = image.width() / 2.0, y = image.height() / 2.0;
  return transformed(image, {c, -s, x - c * x + s * y, s, c, y - s * x - c * y});
}

// Moves away from `plain`, or with a negative strength towards it.
template <class Function>
Image enhanced(const Image& image, double strength, const Function& plain) {
  const auto factor = static_cast<float>(1 + kStrongestEnhancement * strength);
  return generated(image.shape(), [&](int y, int i) {
    const auto base = static_cast<float>(plain(y, i));
    return std::clamp(base + factor * (static_cast<float>(image.row(y)[i]) - base), 0.0F, 255.0F);
  });
}

int smoothed(const Image& image, int y, int i) {
  const int step = image.channels();
  if (y == 0 || y == image.height() - 1 || i < step || i >= image.row_bytes() - step) return image.row(y)[i];
  int sum = 4 * image.row(y)[i];
  for (int row = y - 1; row <= y + 1; ++row)
    sum += image.row(row)[i - step] + image.row(row)[i] + image.row(row)[i + step];
  return (sum + 6) / 13;
}

Histogram histogram_of(const Image& image, int channel) {
  Histogram counts = {};
  for (int y = 0; y < image.height(); ++y) {
    for (int64_t i = channel; i < image.row_bytes(); i += image.channels()) ++counts[image.row(y)[i]];
  }
  return counts;
}

int mean_grey(const Image& image) {
  const Histogram counts = histogram_of(with_channels(image, 1), 0);
  int64_t sum = 0;
  for (int level = 0; level < 256; ++level) sum += level * counts[level];
  return static_cast<int>((2 * sum + image.shape().pixels()) / (2 * image.shape().pixels()));
}

Image stretched_levels(const Image& image, bool equalize) {
  std::array<Levels, 3> tables = {};
  for (int channel = 0; channel < image.channels(); ++channel) {
    const Histogram counts = histogram_of(image, channel);
    int lowest = 0, highest = 255;
    while (counts[lowest] == 0) ++lowest;
    while (counts[highest] == 0) --highest;
    const int64_t step = (image.shape().pixels() - counts[highest]) / 255;
    const double scale = 255.0 / std::max(highest - lowest, 1);
    for (int64_t level = 0, below = step / 2; level < 256; below += counts[level++]) {
      const int64_t spread = equalize
                                 ? (step == 0 ? level : below / step)
                                 : static_cast<int64_t>(static_cast<double>(level) * scale - lowest * scale);
      tables[channel][level] = std::clamp<int64_t>(lowest == highest ? level : spread, 0, 255);
    }
  }
  return generated(image.shape(),
                   [&](int y, int i) { return tables[i % image.channels()][image.row(y)[i]]; });
}

}  // namespace

Image apply_operation(const Image& image, ImageOperation operation, double strength) {
  using enum ImageOperation;
  const double pixels = std::trunc(32 * strength);
  switch (operation) {
    case Identity: break;
    case ShearX: return transformed(image, {1, 0.99 * strength, 0, 0, 1, 0});
    case ShearY: return transformed(image, {1, 0, 0, 0.99 * strength, 1, 0});
    case TranslateX: return transformed(image, {1, 0, -pixels, 0, 1, 0});
    case TranslateY: return transformed(image, {1, 0, 0, 0, 1, -pixels});
    case Rotate: return rotated(image, 135 * strength);
    case Brightness: return enhanced(image, strength, [](int, int) { return 0; });
    case Color:
      return enhanced(image, strength, [&, grey = with_channels(image, 1)](int y, int i) {
        return grey.row(y)[i / image.channels()];
      });
    case Contrast: return enhanced(image, strength, [mean = mean_grey(image)](int, int) { return mean; });
    case Sharpness: return enhanced(image, strength, [&](int y, int i) { return smoothed(image, y, i); });
    case Posterize:
      return generated(image.shape(), [&, lost = std::lrint(6 * std::abs(strength))](int y, int i) {
        return image.row(y)[i] >> lost << lost;
      });
    case Solarize:
      return generated(image.shape(), [&, threshold = 255 * (1 - std::abs(strength))](int y, int i) {
        return image.row(y)[i] < threshold ? image.row(y)[i] : 255 - image.row(y)[i];
      });
    case AutoContrast:
    case Equalize: return stretched_levels(image, operation == Equalize);
  }
  return image;
}

Image trivial_augment(const Image& image, Random& random) {
  const auto operation = static_cast<ImageOperation>(random.below(kImageOperations));
  const double strength = static_cast<double>(random.below(31)) / 30;
  return apply_operation(image, operation, random.below(2) == 0 ? strength : -strength);
}

}  // namespace resnet
