#pragma once

#include "train/config/plan.h"

/// The parts of a plan that are training methods. They are steps of `resolve`, and need the micro-batch size.
namespace resnet {

/// Augmentation, mixing, shuffling and averaging.
void plan_methods(Plan& plan, TrainConfig& settings);

/// Changes Nesterov's rule for Muon, which shares its settings, unless it costs more than it gains.
void prefer_muon(Plan& plan, TrainConfig& settings);

bool has_batch_norm(const Plan& plan);

}  // namespace resnet
