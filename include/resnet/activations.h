#pragma once

#include "resnet/ops.h"

/// Activations that are written in the operators of ops.h.
namespace resnet {

Value erf(Value x);  ///< within about 2e-7
Value relu6(Value x);
Value gelu(Value x);          ///< the exact form, with `erf`
Value gelu_tanh(Value x);     ///< its approximation with `tanh`
Value silu(Value x);          ///< x * sigmoid(x)
Value hard_sigmoid(Value x);  ///< relu6(x + 3) / 6
Value hard_swish(Value x);    ///< x * hard_sigmoid(x)

}  // namespace resnet
