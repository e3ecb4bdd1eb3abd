#pragma once

#include "core/clock.h"
#include "train/plan.h"

namespace resnet {

/// Such as "90", "90s", "20m" or "1h30m". Throws UsageError.
double parse_duration(const std::string& text);

/// As `make_plan`, with the length that fits what is left of --time_budget, which counts from `began`. It
/// times some steps first, and leaves the back end's variables changed. Collective. Throws Error if not even
/// one step fits.
Plan make_plan_within_budget(TrainSettings settings, const TrainInput& input, const Origin& origin,
                             const Model* custom, Backend& backend, Clock::time_point began);

}  // namespace resnet
