#pragma once

#include "nn/averages.h"
#include "runtime/monitor.h"
#include "train/config/plan.h"
#include "train/loop/run_state.h"

/// A run's first state and values.
namespace resnet {

/// Throws Error if a resumed run's data has changed, unless the plan allows changes; and if anything has that
/// no step is left to train with.
RunState starting_state(const Plan& plan, const Origin& origin);

/// Whether a resumed run has nothing left to train or to decide, and so leaves its checkpoints as they are.
bool is_over(const RunState& state, const Plan& plan, const Origin& origin);

/// Gives a resumed run the plan's length, and says where it stands.
void continue_run(RunState& state, const Plan& plan);

/// Sets each variable from the origin where that applies, and else to its starting value. Frees the origin's
/// tensors on the way. Throws Error if they are not those of the plan's model.
void load_variables(Backend& backend, const std::vector<Variable>& variables, const Plan& plan,
                    Origin& origin);

/// Gives the optimiser's slots their starting values, and sets each average to its variable.
void restart_optimizer(Backend& backend, std::vector<Variable> variables, uint64_t seed);

/// For a run from random weights: sets the `Architecture::starting_values`. Returns whether there were any.
bool start_from_data(Backend& backend, const Plan& plan, const Monitor& monitor);

}  // namespace resnet
