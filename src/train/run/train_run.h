#pragma once

#include "resnet/train.h"
#include "runtime/host.h"
#include "train/config/resolve.h"

namespace resnet {

/// What `train` and `resnet train` do. Collective; only the first rank's result has paths.
TrainResult run_training(TrainRequest request, const Host& host);

}  // namespace resnet
