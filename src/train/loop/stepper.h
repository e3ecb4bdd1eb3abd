#pragma once

#include "train/finetune/features.h"
#include "train/loop/phase_programs.h"
#include "train/loop/run_state.h"
#include "train/loop/step_queue.h"

namespace resnet {

/// Takes a run's steps, and keeps its record of them. The references must outlive it.
class Stepper {
 public:
  Stepper(const Plan& plan, RunPrograms& programs, RunState& state, const Monitor& monitor);

  /// From here on, steps train on these in place of the images.
  void use_features(FeatureTable features) { features_.emplace(std::move(features)); }

  /// Throws Error if the data fails, and Interrupted. Neither has changed the run.
  StepBatch next_batch();
  /// Starts a step, and moves the state on. Throws Interrupted if the step was abandoned, and an Error that
  /// names the first step that went wrong.
  void take_step(const StepBatch& batch);
  /// Waits for the steps that were started.
  void finish_pending() { queue_.finish_all(); }

  /// Says so if some of this call's steps changed nothing.
  void report_overflows() const;

 private:
  BatchSource open_batches() const;
  void record(int64_t step, const TensorMap& outputs);
  void summarize(int64_t step, const TensorMap& outputs);

  const Plan& plan_;
  RunPrograms& programs_;
  RunState& state_;
  const Monitor& monitor_;
  std::optional<FeatureTable> features_;
  BatchSource batches_;
  StepQueue queue_;
  int64_t steps_recorded_ = 0, steps_overflowed_ = 0;
};

}  // namespace resnet
