#pragma once

#include "app/commands/commands.h"
#include "train/run/watch.h"

/// What `eval` shares with `train`.
namespace resnet {

/// Scores one model, or with `watch` each checkpoint of a run, and prints the scores.
void evaluate_and_print(const Invocation& invocation, const EvaluateConfig& config,
                        const std::optional<WatchOptions>& watch);

}  // namespace resnet
