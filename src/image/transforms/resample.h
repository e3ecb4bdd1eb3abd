#pragma once

#include "image/transforms/view.h"

namespace resnet {

/// Writes the window of `view`, whose region is all of `region`, at whatever scale that was decoded.
/// `out` takes floats if the filter is a legacy one, else bytes.
void resample(const Image& region, const View& view, void* out);

}  // namespace resnet
