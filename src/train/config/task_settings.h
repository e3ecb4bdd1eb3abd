#pragma once

#include "resnet/config.h"

namespace resnet {

/// Throws UsageError on a setting that the config's task cannot honour. It needs no data and no weights.
void require_suits_task(const TrainConfig& config);

}  // namespace resnet
