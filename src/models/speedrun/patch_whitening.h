#pragma once

#include "models/family.h"

namespace resnet {

/// [2, 2, channels, filters], with two filters for each value of a patch.
Shape whitening_shape(int64_t channels);

/// Its first filters take the images' 2x2 patches to uncorrelated values of nearly unit variance. The rest
/// are their negatives, so that an activation loses neither sign.
Tensor whitening_kernel(const StartingData& data);

}  // namespace resnet
