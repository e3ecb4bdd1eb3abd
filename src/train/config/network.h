#pragma once

#include "models/family.h"
#include "train/config/plan.h"

/// The part of a plan that says which network is trained.
namespace resnet {

/// Throws Error if the origin is of another model function than `custom`'s, or than the built-in ones.
void require_same_program(const Origin& origin, const Model& custom);

/// The user's network, or the one that `settings` name. Throws UsageError on settings that contradict it.
ArchitecturePtr new_architecture(TrainConfig& settings, const Recipe& recipe, int image_size, int classes);

/// A step of `resolve`. Needs the plan's classes and phases.
void plan_network(Plan& plan, TrainConfig& settings, const Recipe& recipe, const Origin& origin);

}  // namespace resnet
