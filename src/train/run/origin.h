#pragma once

#include "runtime/monitor.h"
#include "train/config/resolve.h"

namespace resnet {

/// Checks a request on its own, and gives it those of the model's defaults that no run records, such as the
/// device. Throws UsageError.
void validate_request(TrainRequest& request);

/// Finds what the run starts from, and completes the request: from the checkpoint in its model_dir if there
/// is one, and else from the model's defaults. Throws Error if it changes what a resumed run requires.
Origin find_origin(TrainRequest& request, const Host& host, const Monitor& monitor);

}  // namespace resnet
