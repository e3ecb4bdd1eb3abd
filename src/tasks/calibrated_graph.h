#pragma once

#include "checkpoint/checkpoint.h"

namespace resnet {

inline constexpr const char* kFamiliarityOutput = "familiarity";  ///< F32 [batch, 1]: see `UnknownRule`

/// The model's inference graph, with its logits divided by the temperature, and with `kFamiliarityOutput` if
/// it has a rule for unknown images. Whatever gives a model's answers runs this.
Graph calibrated_graph(const CheckpointInfo& model);

}  // namespace resnet
