#pragma once

#include "data/split.h"

namespace resnet {

/// Makes reading an example of `split` an Error once its image is no longer the one that its key stands for.
/// A split without keys is left as it is.
void require_unchanged_images(DataSplit& split);

}  // namespace resnet
