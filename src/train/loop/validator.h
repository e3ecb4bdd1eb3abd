#pragma once

#include "train/finetune/features.h"
#include "train/loop/phase_programs.h"
#include "train/loop/run_state.h"

namespace resnet {

/// Scores a run on its validation data. The references must outlive it.
class Validator {
 public:
  /// Throws Error if the plan evaluates, and no validation image can be decoded.
  Validator(const Plan& plan, RunPrograms& programs, const Monitor& monitor);

  /// From here on, these are scored in place of the images.
  void use_features(FeatureTable features) { features_.emplace(std::move(features)); }

  /// Scores the variables on the device, as the model of `step`, and says the result. Throws Interrupted.
  Metrics score(int64_t step) const;

 private:
  const Plan& plan_;
  RunPrograms& programs_;
  const Monitor& monitor_;
  std::optional<FeatureTable> features_;
};

/// Enters the scores of `state.step` in the run's record: the best so far, the curves and the results.
/// Throws Error if they show that the finished model is of no use.
void record_scores(RunState& state, const Evaluation& scores, const Plan& plan);

}  // namespace resnet
