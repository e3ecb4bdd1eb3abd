#pragma once

#include "core/clock.h"
#include "train/config/resolve.h"

namespace resnet {

/// Gives the request the length that fits what is left of its time budget, which counts from `began`, and the
/// batch size that was timed. It takes some steps first, and leaves the back end's variables changed.
/// Collective. Throws Error if not even one step fits.
void fit_time_budget(TrainRequest& request, const Dataset& dataset, const Origin& origin, Backend& backend,
                     Clock::time_point began);

}  // namespace resnet
