#pragma once

#include "cluster/group.h"
#include "train/config/resolve.h"

namespace resnet {

/// Gives a new run under `fast` or `finetune` the --resize_mode and --random_flip that it lacks, such that
/// neither can destroy what decides an image's class. Other recipes, CIFAR, IDX and a resumed
/// run keep what they have. Call it after `settle_pixel_rules`. Collective.
void settle_safe_defaults(TrainRequest& request, const Dataset& data, const Origin& origin, Group& group);

}  // namespace resnet
