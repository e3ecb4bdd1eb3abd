#pragma once

#include <optional>

#include "image/transforms/view.h"

namespace resnet {

/// Evidence up to `cold` does not show, and from `hot` on it is red.
struct HeatRange {
  float cold = 0, hot = 0;
};

/// `photo` in colour, from blue to red, and darkened where the model did not look. `evidence` is F32 [rows,
/// columns] over the window of `view`. That is a view of an image of the shape `original`, of which `photo`
/// may be a smaller copy. By default the range is from 0 to the largest evidence.
Image draw_heat_map(const Image& photo, const ImageShape& original, const View& view, const Tensor& evidence,
                    std::optional<HeatRange> range = {});

}  // namespace resnet
