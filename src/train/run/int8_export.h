#pragma once

#include "quantize/quantize.h"
#include "resnet/config.h"
#include "runtime/monitor.h"

namespace resnet {

/// The model in int8, calibrated on the data that `config` names, or else on its run's. Says how well it
/// agrees with the float model, and throws Error if that is poor. Throws Interrupted.
Quantization quantize_for_export(const Checkpoint& model, const ExportConfig& config, const Host& host,
                                 const Monitor& monitor);

}  // namespace resnet
