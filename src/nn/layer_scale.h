#pragma once

#include "resnet/layers.h"

namespace resnet {

/// `dense(scope, x, layer) * scale`, for a `scale` of one value a unit. It is folded into the weights, so
/// that the unscaled result is neither computed nor kept for the gradient.
Value scaled_dense(const Scope& scope, Value x, const DenseLayer& layer, Value scale);

}  // namespace resnet
