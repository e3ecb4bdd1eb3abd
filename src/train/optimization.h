#pragma once

#include "nn/schedule.h"
#include "nn/step.h"
#include "train/recipes.h"

namespace resnet {

/// The part of a plan that follows from the settings and the number of training examples alone.
struct Optimization {
  int64_t batch_size = 1;
  int64_t total_steps = 1;
  double steps_per_epoch = 1;
  double steps_between_evaluations = 1;
  Schedule schedule;
  /// With one micro-batch and nothing frozen.
  StepOptions step;

  /// True if an evaluation is due once `step` steps are done.
  bool evaluates_after(int64_t step) const;
  /// Where an epoch of a recipe for `nominal_epochs` falls in this run.
  double stretched(double epoch, double nominal_epochs) const;
  /// The first step at or after an epoch.
  int64_t step_at(double epoch) const;
};

/// Fills in what `settings` leaves to the recipe, so that they can be recorded. Throws UsageError.
Optimization plan_optimization(TrainSettings& settings, const Recipe& recipe, int64_t examples, int replicas);

/// The positive numbers of a flag's list. Throws a UsageError that says it takes `expected`.
std::vector<double> parse_numbers(const std::string& list, std::string_view flag, std::string_view expected);

/// "fp32", "bf16" or "fp16". Throws UsageError on anything else.
DType compute_type_named(std::string_view name);

}  // namespace resnet
