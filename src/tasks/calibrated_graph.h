#pragma once

#include "checkpoint/checkpoint.h"
#include "tasks/outputs.h"

namespace resnet {

/// The model's inference graph, with its logits divided by the temperature, and with `kFamiliarityOutput`,
/// F32 [batch, 1], if it has a rule for unknown images. Whatever gives a model's answers runs this. The
/// network computes in `dtype`. The calibration stays in float32, since bf16 tells few cosines apart.
Graph calibrated_graph(const CheckpointInfo& model, DType dtype = DType::F32);

}  // namespace resnet
