#include "image/heat_map.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <vector>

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

/// A see-through colour, as it acts on a pixel.
class Tint {
 public:
  Tint(const Colour& colour, double opacity) : kept_(static_cast<float>(1 - opacity)) {
    constexpr double kRounding = 0.5;
    for (size_t channel = 0; channel < colour.size(); ++channel)
      added_[channel] = static_cast<float>(colour[channel] * opacity + kRounding);
  }

  void apply(const uint8_t* pixel, uint8_t* tinted) const {
    for (size_t channel = 0; channel < added_.size(); ++channel)
      tinted[channel] = static_cast<uint8_t>(static_cast<float>(pixel[channel]) * kept_ + added_[channel]);
  }

 private:
  float kept_;
  std::array<float, 3> added_ = {};
};

// Finer than a pixel's levels can show.
constexpr int kHottest = 4096;

std::vector<Tint> tints_by_heat() {
  constexpr double kMostOpacity = 0.65;
  std::vector<Tint> tints;
  for (int step = 0; step <= kHottest; ++step) {
    const double heat = static_cast<double>(step) / kHottest;
    tints.emplace_back(colour_of(heat), kMostOpacity * heat);
  }
  return tints;
}

/// Where a pixel lies between the middles of two cells of evidence.
struct Place {
  int64_t before, after;
  float onward;

  float between(float first, float second) const { return first + (second - first) * onward; }
};

/// One axis of a view.
struct Axis {
  int64_t original;
  int64_t region_start, region_size;
  int64_t resized;
  int64_t window_start, window_size;

  /// Of the middle of a copy's pixel. It has none if the model did not see it.
  std::optional<Place> place_of(int pixel, int pixels, int64_t cells) const {
    const double in_original = (pixel + 0.5) * static_cast<double>(original) / pixels;
    const double in_resized = (in_original - static_cast<double>(region_start)) *
                              static_cast<double>(resized) / static_cast<double>(region_size);
    const double in_window =
        (in_resized - static_cast<double>(window_start)) / static_cast<double>(window_size);
    if (in_window < 0 || in_window > 1) return std::nullopt;
    const double position = std::max(in_window * static_cast<double>(cells) - 0.5, 0.0);
    const auto before = static_cast<int64_t>(position);
    return Place{before, std::min(before + 1, cells - 1),
                 static_cast<float>(position - std::floor(position))};
  }
};

HeatRange own_range(const Tensor& evidence) {
  HeatRange range;
  for (const float cell : evidence.values<float>()) {
    if (std::isfinite(cell)) range.hot = std::max(range.hot, cell);
  }
  return range;
}

/// From 0 to kHottest.
std::vector<float> heat_of_cells(const Tensor& evidence, const HeatRange& range) {
  std::vector<float> heat;
  for (const float cell : evidence.values<float>()) {
    const bool is_cold = !std::isfinite(cell) || cell <= range.cold;
    const float share = is_cold ? 0 : (cell - range.cold) / (range.hot - range.cold);
    heat.push_back(kHottest * std::clamp(share, 0.0F, 1.0F));
  }
  return heat;
}

}  // namespace

Image draw_heat_map(const Image& photo, const ImageShape& original, const View& view, const Tensor& evidence,
                    std::optional<HeatRange> range) {
  constexpr double kDarkening = 0.6;
  static const std::vector<Tint> kTints = tints_by_heat();
  const Tint unseen({}, kDarkening);
  const Axis vertical = {original.height,     view.region.top, view.region.height,
                         view.resized_height, view.top,        view.height};
  const Axis horizontal = {original.width,     view.region.left, view.region.width,
                           view.resized_width, view.left,        view.width};
  const std::vector<float> heat = heat_of_cells(evidence, range.value_or(own_range(evidence)));
  const int64_t columns = evidence.shape().at(1);
  const Image source = with_channels(photo, 3);
  Image drawn(source.shape());
  std::vector<std::optional<Place>> across(drawn.width());
  for (int x = 0; x < drawn.width(); ++x) across[x] = horizontal.place_of(x, drawn.width(), columns);

  std::vector<float> in_row(columns);
  for (int y = 0; y < drawn.height(); ++y) {
    const std::optional<Place> down = vertical.place_of(y, drawn.height(), evidence.shape().at(0));
    for (int64_t column = 0; down && column < columns; ++column)
      in_row[column] =
          down->between(heat[down->before * columns + column], heat[down->after * columns + column]);
    for (int x = 0; x < drawn.width(); ++x) {
      const std::optional<Place>& place = across[x];
      const Tint& tint =
          down && place
              ? kTints[static_cast<size_t>(place->between(in_row[place->before], in_row[place->after]))]
              : unseen;
      tint.apply(source.row(y) + 3 * x, drawn.row(y) + 3 * x);
    }
  }
  return drawn;
}

}  // namespace resnet
