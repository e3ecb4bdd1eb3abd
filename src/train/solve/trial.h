#pragma once

#include "core/clock.h"
#include "train/solve/choice.h"

/// A budget's second half: training networks beyond their classifiers.
namespace resnet {

/// Runs an ordinary run of steps on this data.
using StepRunner = std::function<TrainResult(TrainRequest request, Dataset data)>;

/// With --time_budget or --max_model_mb, trains all layers or the last few, and puts that model into
/// `solution` if it scores better. It then returns the headline score that the classifier had on the same
/// images: those of the validation split, or else of one fold. A trial that was stopped goes on. Throws
/// Interrupted.
std::optional<double> try_training_further(const SolveJob& job, const std::vector<Offer>& offers,
                                           Clock::time_point began, const StepRunner& take_steps,
                                           Solution& solution);

/// Deletes the trial's checkpoints, which lie in a hidden folder of the run's.
void remove_trial(const std::string& model_dir);

}  // namespace resnet
