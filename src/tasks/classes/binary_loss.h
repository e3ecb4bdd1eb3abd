#pragma once

#include "resnet/ops.h"

namespace resnet {

/// log(1 + exp(x)) without overflow. The shift has no gradient, so the slope is right at 0 too.
inline Value softplus(Value x) {
  const Value shift = stop_gradient(relu(x));
  return shift + log(exp(-shift) + exp(x - shift));
}

}  // namespace resnet
