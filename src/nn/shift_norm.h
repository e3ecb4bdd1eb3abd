#pragma once

#include "resnet/layers.h"

namespace resnet {

/// `batch_norm` whose gamma is never trained.
Value batch_norm_without_scale(const Scope& scope, Value x, const BatchNormLayer& layer);

}  // namespace resnet
