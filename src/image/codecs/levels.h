#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>

#include "image/pixel_rules.h"

namespace resnet {

/// What floating-point samples run over, unless --pixel_range says otherwise.
inline constexpr PixelRange kUnitRange = {0, 1};

/// The nearest of 256 levels. NaN, which marks missing data, is black.
inline uint8_t level_of(double value, const PixelRange& range) {
  const double share = (value - range.low) / (range.high - range.low);
  return share > 0 ? static_cast<uint8_t>(std::nearbyint(std::min(share, 1.0) * 255)) : 0;
}

/// Turns an image's colour samples into levels, and notes the least and the greatest of them.
class LevelScale {
 public:
  explicit LevelScale(const PixelRange& range) : range_(range) {}

  uint8_t operator()(double value) {
    if (std::isfinite(value)) seen_ = {std::min(seen_.low, value), std::max(seen_.high, value)};
    return level_of(value, range_);
  }

  /// Nothing if no sample was a finite number.
  std::optional<PixelRange> seen() const {
    return seen_.low <= seen_.high ? std::optional(seen_) : std::nullopt;
  }

 private:
  PixelRange range_;
  PixelRange seen_ = {INFINITY, -INFINITY};
};

}  // namespace resnet
