#pragma once

#include "nn/schedule.h"
#include "nn/step.h"
#include "settings/recipes.h"

namespace resnet {

/// The part of a plan that follows from the settings and the number of training examples alone.
struct Optimization {
  int64_t batch_size = 1;
  int64_t total_steps = 1;
  double steps_per_epoch = 1;
  double steps_between_evaluations = 1;
  Schedule schedule;
  /// With one micro-batch, nothing frozen, and no objective yet.
  StepOptions step;

  /// True if an evaluation is due once `step` steps are done.
  bool evaluates_after(int64_t step) const;
  /// Where an epoch of a recipe for `nominal_epochs` falls in this run.
  double stretched(double epoch, double nominal_epochs) const;
  /// The first step at or after an epoch.
  int64_t step_at(double epoch) const;
};

/// Fills in what `settings` leaves to the recipe, so that they can be recorded. They have the table's
/// defaults already. Throws UsageError.
Optimization plan_optimization(TrainConfig& settings, const Recipe& recipe, int64_t examples, int replicas);

/// False if both rates are set, and `learning_rate` is not `base_learning_rate` scaled to `batch_size`.
bool rates_agree(const TrainConfig& settings);

}  // namespace resnet
