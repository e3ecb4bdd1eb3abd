#include "image/heat_map.h"

#include <algorithm>
#include <array>
#include <cmath>

namespace resnet {
namespace {

using Colour = std::array<double, 3>;

Colour colour_of(double heat) {
  constexpr std::array<Colour, 4> kRamp = {{{40, 80, 255}, {0, 220, 200}, {255, 230, 0}, {255, 0, 0}}};
  const double place = heat * (kRamp.size() - 1);
  const size_t below = std::min(static_cast<size_t>(place), kRamp.size() - 2);
  Colour colour;
  for (size_t channel = 0; channel < colour.size(); ++channel)
    colour[channel] =
        std::lerp(kRamp[below][channel], kRamp[below + 1][channel], place - static_cast<double>(below));
  return colour;
}

/// One axis of a view.
struct Axis {
  int64_t original;
  int64_t region_start, region_size;
  int64_t resized;
  int64_t window_start, window_size;

  /// Where the middle of a copy's pixel falls in the window, which runs from 0 to 1.
  double place_in_window(int pixel, int pixels) const {
    const double in_original = (pixel + 0.5) * static_cast<double>(original) / pixels;
    const double in_resized = (in_original - static_cast<double>(region_start)) *
                              static_cast<double>(resized) / static_cast<double>(region_size);
    return (in_resized - static_cast<double>(window_start)) / static_cast<double>(window_size);
  }
};

HeatRange own_range(const Tensor& evidence) {
  HeatRange range;
  for (const float cell : evidence.values<float>()) {
    if (std::isfinite(cell)) range.hot = std::max(range.hot, cell);
  }
  return range;
}

/// The evidence from 0 to 1, anywhere in the window.
class Heat {
 public:
  Heat(const Tensor& evidence, const HeatRange& range)
      : cells_(evidence.values<float>()),
        rows_(evidence.shape().at(0)),
        columns_(evidence.shape().at(1)),
        range_(range) {}

  /// Bilinear between the middles of the cells.
  double at(double down, double across) const {
    const auto [row, lower] = between(down, rows_);
    const auto [column, right] = between(across, columns_);
    return std::lerp(std::lerp(cell(row, column), cell(row, column + 1), right),
                     std::lerp(cell(row + 1, column), cell(row + 1, column + 1), right), lower);
  }

 private:
  static std::pair<int64_t, double> between(double place, int64_t cells) {
    const double position = std::max(place * static_cast<double>(cells) - 0.5, 0.0);
    return {static_cast<int64_t>(position), position - std::floor(position)};
  }

  double cell(int64_t row, int64_t column) const {
    const float value = cells_[std::min(row, rows_ - 1) * columns_ + std::min(column, columns_ - 1)];
    if (!std::isfinite(value) || value <= range_.cold) return 0;
    return std::min(1.0F, (value - range_.cold) / (range_.hot - range_.cold));
  }

  std::span<const float> cells_;
  int64_t rows_, columns_;
  HeatRange range_;
};

}  // namespace

Image draw_heat_map(const Image& photo, const ImageShape& original, const View& view, const Tensor& evidence,
                    std::optional<HeatRange> range) {
  constexpr double kMostOpacity = 0.65, kDarkening = 0.6;
  const Axis vertical = {original.height,     view.region.top, view.region.height,
                         view.resized_height, view.top,        view.height};
  const Axis horizontal = {original.width,     view.region.left, view.region.width,
                           view.resized_width, view.left,        view.width};
  const Heat heat(evidence, range.value_or(own_range(evidence)));
  const Image source = with_channels(photo, 3);
  Image drawn(source.shape());
  for (int y = 0; y < drawn.height(); ++y) {
    const double down = vertical.place_in_window(y, drawn.height());
    for (int x = 0; x < drawn.width(); ++x) {
      const double across = horizontal.place_in_window(x, drawn.width());
      const bool was_seen = down >= 0 && down <= 1 && across >= 0 && across <= 1;
      const double level = was_seen ? heat.at(down, across) : 0;
      const Colour colour = was_seen ? colour_of(level) : Colour{};
      const double opacity = was_seen ? kMostOpacity * level : kDarkening;
      for (int channel = 0; channel < 3; ++channel) {
        const double own = source.row(y)[3 * x + channel];
        drawn.row(y)[3 * x + channel] =
            static_cast<uint8_t>(std::lround(std::lerp(own, colour[channel], opacity)));
      }
    }
  }
  return drawn;
}

}  // namespace resnet
