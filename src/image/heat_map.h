#pragma once

#include "image/transforms/view.h"

namespace resnet {

/// `photo` in colour where `evidence` is above 0, from blue to red at its largest, and darkened where the
/// model did not look. `evidence` is F32 [rows, columns] over the window of `view`. That is a view of an
/// image of the shape `original`, of which `photo` may be a smaller copy.
Image draw_heat_map(const Image& photo, const ImageShape& original, const View& view, const Tensor& evidence);

}  // namespace resnet
