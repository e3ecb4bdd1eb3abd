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
};

/// Fills in what `settings` leaves to the recipe, so that they can be recorded. Throws UsageError.
Optimization plan_optimization(TrainSettings& settings, const Recipe& recipe, int64_t examples, int replicas);

/// "fp32", "bf16" or "fp16". Throws UsageError on anything else.
DType compute_type_named(std::string_view name);

/// The parts of "a,b c", without empty ones.
std::vector<std::string> split_list(std::string_view text);

}  // namespace resnet
