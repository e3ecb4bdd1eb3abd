#include "image/transforms/operations.h"

#include <algorithm>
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

// Between `b` and `c`.
double cubic(double a, double b, double c, double d, double t) {
  return b + t * (c - a + t * (2 * (a - b) + c - d + t * (b - a - c + d)));
}

// (u, v) is inside the image, whose pixels have their centres at halves.
void sample(const Image& image, double u, double v, Sampling::Kind kind, uint8_t* out) {
  const int channels = image.channels();
  if (kind == Sampling::Kind::Nearest) {
    std::copy_n(image.row(static_cast<int>(v)) + static_cast<int64_t>(u) * channels, channels, out);
    return;
  }
  const double left = std::floor(u - 0.5), top = std::floor(v - 0.5);
  const double across = u - 0.5 - left, down = v - 0.5 - top;
  std::array<const uint8_t*, 4> rows = {};
  std::array<int, 4> columns = {};
  for (int i = 0; i < 4; ++i) {
    rows[i] = image.row(std::clamp(static_cast<int>(top) + i - 1, 0, image.height() - 1));
    columns[i] = std::clamp(static_cast<int>(left) + i - 1, 0, image.width() - 1) * channels;
  }
  for (int c = 0; c < channels; ++c) {
    const auto at = [&](int row, int column) -> double { return rows[row][columns[column] + c]; };
    const auto curve = [&](int row) { return cubic(at(row, 0), at(row, 1), at(row, 2), at(row, 3), across); };
    const double value = cubic(curve(0), curve(1), curve(2), curve(3), down);
    out[c] = static_cast<uint8_t>(std::clamp(value, 0.0, 255.0));
  }
}

template <class Function>
Image blended(const Image& image, float factor, const Function& plain) {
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

Image transformed(const Image& image, const std::array<double, 6>& m, const Sampling& sampling) {
  Image result(image.shape());
  for (int y = 0; y < image.height(); ++y) {
    uint8_t* out = result.row(y);
    for (int x = 0; x < image.width(); ++x, out += image.channels()) {
      const double u = m[0] * (x + 0.5) + m[1] * (y + 0.5) + m[2];
      const double v = m[3] * (x + 0.5) + m[4] * (y + 0.5) + m[5];
      if (u >= 0 && u < image.width() && v >= 0 && v < image.height()) {
        sample(image, u, v, sampling.kind, out);
      } else {
        std::copy_n(sampling.fill.begin(), image.channels(), out);
      }
    }
  }
  return result;
}

Image rotated(const Image& image, double degrees, const Sampling& sampling) {
  const double c = std::cos(degrees * std::numbers::pi / 180), s = std::sin(degrees * std::numbers::pi / 180);
  const double x = image.width() / 2.0, y = image.height() / 2.0;
  return transformed(image, {c, -s, x - c * x + s * y, s, c, y - s * x - c * y}, sampling);
}

Image enhanced(const Image& image, Enhancement enhancement, double factor) {
  const auto share = static_cast<float>(factor);
  switch (enhancement) {
    case Enhancement::Brightness: return blended(image, share, [](int, int) { return 0; });
    case Enhancement::Color:
      return blended(image, share, [&, grey = with_channels(image, 1)](int y, int i) {
        return grey.row(y)[i / image.channels()];
      });
    case Enhancement::Contrast:
      return blended(image, share, [mean = mean_grey(image)](int, int) { return mean; });
    case Enhancement::Sharpness: break;
  }
  return blended(image, share, [&](int y, int i) { return smoothed(image, y, i); });
}

Image with_levels(const Image& image, FunctionRef<int(int level)> new_level) {
  Levels table = {};
  for (int level = 0; level < std::ssize(table); ++level) table[level] = new_level(level);
  return generated(image.shape(), [&](int y, int i) { return table[image.row(y)[i]]; });
}

Image posterized(const Image& image, int bits_lost) {
  return with_levels(image, [&](int level) { return level >> bits_lost << bits_lost; });
}

Image solarized(const Image& image, double threshold) {
  return with_levels(image, [&](int level) { return level < threshold ? level : 255 - level; });
}

Image with_full_contrast(const Image& image) { return stretched_levels(image, /*equalize=*/false); }

Image equalized(const Image& image) { return stretched_levels(image, /*equalize=*/true); }

}  // namespace resnet
