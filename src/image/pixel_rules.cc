#include "image/pixel_rules.h"

#include <fmt/format.h>

#include "core/error.h"

namespace resnet {

std::optional<PixelRange> pixel_range_from(std::span<const double> numbers) {
  if (numbers.empty()) return std::nullopt;
  const PixelRange range = {numbers.size() == 1 ? 0 : numbers.front(), numbers.back()};
  if (numbers.size() > 2 || !(range.low < range.high)) {
    fail_usage(
        "--pixel_range takes the value of white, such as 4095, or those of black and then of white, such as "
        "-1000,400; not '{}'",
        fmt::join(numbers, ","));
  }
  return range;
}

Bands bands_from(const std::optional<std::vector<int>>& numbers) {
  Bands bands = numbers.value_or(Bands());
  if (bands.size() == 2 || bands.size() > 3)
    fail_usage("--bands takes three bands, such as 4,3,2, or one; not '{}'", fmt::join(bands, ","));
  return bands;
}

}  // namespace resnet
