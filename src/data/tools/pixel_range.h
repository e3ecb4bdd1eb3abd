#pragma once

#include <optional>
#include <string>

#include "data/dataset.h"

/// Which values are black and white, in files of more than 8 bits that do not say. These functions sample the
/// training and the validation images, always the same ones, and fewer of them if they are remote.
namespace resnet {

struct InferredRange {
  /// Nothing if each file's own range will do, or if there is a doubt.
  std::optional<PixelRange> range;
  /// Why only the user can tell, and what to pass. Empty if there is no doubt.
  std::string doubt;
};

/// Finds the range of a number of bits, such as 12, in files that have room for more.
InferredRange infer_pixel_range(const Dataset& data, const Bands& bands);

/// The same, with a notice of any range. Throws an Error if there is a doubt.
std::optional<PixelRange> adopt_pixel_range(const Dataset& data, const Bands& bands);

/// For a range that was chosen for other images. Throws Error if it would make these nearly black or white.
void require_range_suits(const PixelRange& range, const Dataset& data, const Bands& bands);

}  // namespace resnet
