#pragma once

#include "checkpoint/checkpoint.h"
#include "quantize/calibration.h"

namespace resnet {

/// `model` with those layers in int8, and with only the tensors that it then needs.
Checkpoint with_quantized_layers(const Checkpoint& model, std::span<const QuantizedLayer> layers);

}  // namespace resnet
