#pragma once

#include "train/finetune/features.h"
#include "train/loop/phase_programs.h"
#include "train/loop/run_state.h"

namespace resnet {

/// Scores a run on its validation or test images, and says each result. The references must outlive it.
class Validator {
 public:
  /// Throws Error if the plan evaluates, and no validation image can be decoded.
  Validator(const Plan& plan, RunPrograms& programs, Backend& backend, const Monitor& monitor);

  /// From here on, their features are scored in place of the images.
  void use_features(FeatureMaker& maker, const std::set<Split>& splits);

  /// Scores the variables on the device, as the model of `step`. Both throw Interrupted. `fitted` is what the
  /// validation images have given it, and so counts only for others.
  Metrics score(int64_t step, Split split = Split::Validation, const Readout* fitted = nullptr) const;
  /// Scores one of the run's checkpoints as `eval` would. Its weights replace those on the device.
  Metrics score(const Checkpoint& stored, Split split) const;

 private:
  Metrics score_pass(ForwardPass& pass, const BatchSource& batches, const CheckpointInfo& model, int64_t step,
                     Split split) const;

  const Plan& plan_;
  RunPrograms& programs_;
  Backend& backend_;
  const Monitor& monitor_;
  std::map<Split, FeatureTable> features_;
};

/// Enters the scores of `state.step` in the run's record: its model, the best so far, the curves and the
/// results. Throws Error if they lack the one that steps are compared by.
void record_scores(RunState& state, const Metrics& scores, const Plan& plan);

}  // namespace resnet
