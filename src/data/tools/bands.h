#pragma once

#include "data/dataset.h"

namespace resnet {

/// Samples the training images. Throws Error if they have bands that `bands` does not choose among, or, where
/// the user `asked` for those, if they have none to choose.
void require_fitting_bands(const Dataset& data, const Bands& bands, bool asked);

}  // namespace resnet
