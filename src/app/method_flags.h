#pragma once

#include "app/flags.h"
#include "train/settings.h"

namespace resnet {

/// The flags of `train` that each turn on a training method.
void add_method_flags(Flags& flags, TrainSettings& settings);

}  // namespace resnet
