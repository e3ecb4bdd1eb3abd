#pragma once

#include "models/resnet.h"
#include "train/plan.h"

/// The parts of a plan that are training methods. Each resolves its settings, and throws UsageError.
namespace resnet {

/// Needs the plan's preprocessing and length.
void plan_phases(Plan& plan, const Recipe& recipe);

DropBlockOptions plan_drop_block(TrainSettings& settings, int stages);

/// Augmentation, mixing, shuffling and averaging. Needs the plan's micro-batch size.
void plan_methods(Plan& plan);

/// Changes Nesterov's rule for Muon, which shares its settings, unless that would slow a step by a fifth.
void prefer_muon(Plan& plan);

}  // namespace resnet
