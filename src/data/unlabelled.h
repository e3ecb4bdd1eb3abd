#pragma once

#include "data/dataset.h"

namespace resnet {

/// For work that needs no labels: the training and validation splits of any data. Of a folder or archive that
/// holds no sound data set, all the images are the training split.
Dataset open_images(const DataOptions& options);

}  // namespace resnet
