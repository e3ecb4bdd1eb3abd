#pragma once

#include "data/dataset.h"
#include "quantize/quantize.h"
#include "runtime/monitor.h"

namespace resnet {

using FloatAnswers = std::function<std::vector<AnsweredClasses>(Images images)>;

/// Images of the data for each of int8's three uses. Copies count once, and blank images not at all. Throws
/// Error if they are too few, or if those to calibrate or to check on would reach too few of the model's
/// classes.
QuantizationImages sample_for_int8(const DataOptions& options, const CheckpointInfo& model,
                                   const FloatAnswers& answers_for, const Monitor& monitor);

}  // namespace resnet
