#pragma once

#include "train/solve/choice.h"

namespace resnet {

/// Throws Error, before any network is fetched, unless there are enough good images.
void require_enough_to_remember(const SolveJob& job);

/// A model of `weights` that remembers the patches of the job's good images, with its threshold. `name` is
/// that of the weights. Throws Interrupted.
Solution remember(const SolveJob& job, const std::string& name, Checkpoint weights);

}  // namespace resnet
