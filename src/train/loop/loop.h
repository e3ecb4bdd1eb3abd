#pragma once

#include "train/loop/observers.h"
#include "train/loop/saver.h"
#include "train/loop/stepper.h"
#include "train/loop/timer.h"
#include "train/loop/validator.h"

namespace resnet {

/// Runs a plan on a back end: it only decides when to step, to evaluate and to save.
/// With several ranks each makes the same calls, and only the first writes.
class TrainingLoop {
 public:
  /// Compiles and loads the variables, so whatever cannot work fails here, before any file is touched.
  /// The references must outlive the object.
  TrainingLoop(const Plan& plan, Origin origin, Backend& backend, const RunFolder& folder, Monitor& monitor);

  /// Trains until the run ends, and declares its model. Returns that one's scores, if
  /// it evaluates. Throws Interrupted, also after saving. Call it once, when the folder has been claimed.
  std::optional<Metrics> run();
  /// After `run`: that model's scores on the test split, if the plan asks for them and the run has ended.
  std::optional<Metrics> score_test();

  const RunState& state() const { return state_; }
  int64_t model_step() const { return state_.model_step >= 0 ? state_.model_step : state_.step; }
  /// Of the newest checkpoint, or -1.
  int64_t saved_step() const { return saver_.saved_step(); }

 private:
  void prepare();
  void train();
  void conclude();
  Metrics score_model(Split split);

  void resume();
  bool goes_on();
  StepBatch next_batch_or_save();
  void evaluate();
  bool evaluation_is_due() const;
  void evaluate_and_save();
  void explain_ending() const;
  void explain_return_to_best() const;
  void save();
  void save_unsaved_steps();

  const Plan& plan_;
  Backend& backend_;
  const RunFolder& folder_;
  Monitor& monitor_;
  const bool from_scratch_;
  RunState state_;
  const int64_t resumed_step_;  ///< -1 for a new run
  const bool is_over_;
  RunPrograms programs_;
  Stepper stepper_;
  Validator validator_;
  Saver saver_;
  TrainingTimer timer_;
  std::shared_ptr<HookCaller> hooks_;
  bool stopped_by_hook_ = false;
  std::optional<Metrics> scores_;
};

}  // namespace resnet
