#pragma once

#include "train/run_folder.h"
#include "train/solve/trial.h"

namespace resnet {

/// What the weights of a solved run had been trained on, in the form that `open_training_data` takes. Its own
/// earlier fits do not count, since each starts from nothing.
StartingRecord record_before_solving(const Origin& origin);

/// Whether the data, and any weights that were named, allow a new run to be solved.
bool suits_solving(const SolveJob& job, const Origin& origin, const Backend& backend);

/// Leaves the job's model in `folder`, and scores it. A run that is there and whose data or settings have
/// changed gets a new model, under the next step's number, beside the earlier ones. Throws Interrupted.
TrainResult run_solving(const SolveJob& job, Origin origin, RunFolder& folder, Backend& backend,
                        const StepRunner& take_steps);

}  // namespace resnet
