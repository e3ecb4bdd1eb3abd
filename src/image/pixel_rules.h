#pragma once

#include <optional>
#include <span>
#include <vector>

namespace resnet {

/// The stored values that stand for black and for white.
struct PixelRange {
  double low = 0;
  double high = 1;
  bool operator==(const PixelRange&) const = default;
};

/// What --pixel_range means: "HIGH", from zero, or "LOW,HIGH". Nothing if there is no number.
/// Throws UsageError.
std::optional<PixelRange> pixel_range_from(std::span<const double> numbers);

/// One or three of a file's bands, counted from 1; or none.
using Bands = std::vector<int>;
inline constexpr int kMostBands = 4096;
/// What --bands means. Throws UsageError.
Bands bands_from(const std::optional<std::vector<int>>& numbers);

/// How the samples of a file become opaque 8-bit pixels.
struct PixelRules {
  /// Transparent pixels go on white. Otherwise alpha is dropped, which shows whatever colour lies under it.
  bool on_white = true;
  /// Heeds a TIFF's tags where they say that 16-bit samples are signed or use fewer bits, or that the image
  /// is only the preview of a camera's raw file.
  bool heeds_tiff_tags = true;
  /// For PNG, TIFF and Netpbm files of more than 8 bits a sample, in place of the range of their type.
  /// Values outside it are clipped. 8-bit files are taken as they are.
  std::optional<PixelRange> range;
  /// For a TIFF that has more bands or channel pages than its colours. Without them it is refused.
  Bands bands;
  /// Such a file gives its first bands instead.
  bool drops_bands = false;
  bool operator==(const PixelRules&) const = default;
};

/// As other libraries decode, and so as their weights were trained.
inline const PixelRules kPlainPixelRules = {.on_white = false, .heeds_tiff_tags = false};

}  // namespace resnet
