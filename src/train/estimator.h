#pragma once

#include <deque>
#include <optional>

#include "core/clock.h"
#include "formats/events.h"
#include "train/features.h"
#include "train/phase_programs.h"
#include "train/saver.h"
#include "train/step_queue.h"

namespace resnet {

struct TrainResult {
  int64_t step = 0;
  /// Mean over the last steps that were logged together. NaN if no step was ever taken.
  double train_loss = 0;
  std::optional<Evaluation> evaluation;
  /// Steps that this call took, and of those the ones that changed nothing because their gradients
  /// overflowed.
  int64_t steps_taken = 0, steps_overflowed = 0;
  bool interrupted = false;
  std::optional<std::string> report_path;
};

/// Runs a plan on a back end: trains, evaluates, and saves to a folder.
/// With several ranks, each makes the same calls with a monitor whose answers they share, and only the first
/// writes.
class Estimator {
 public:
  /// Loads the variables and compiles, so whatever cannot work fails here, before any file is touched.
  /// The references must outlive the object.
  Estimator(const Plan& plan, Origin origin, Backend& backend, Monitor& monitor);

  /// Trains until the run ends or the monitor interrupts it, and leaves a checkpoint of where it got to.
  /// `folder` has been claimed. Call it once.
  TrainResult train(const RunFolder& folder);

 private:
  void adopt_length();
  void announce() const;
  void prepare_inputs();
  /// Those that take the step after `steps` are done.
  PhasePrograms& programs_after(int64_t steps);
  BatchSource training_batches();
  void run_steps();
  void take_step(const BatchSource& batches);
  void record_step(int64_t step, const TensorMap& outputs);
  void call_hooks(Event event);
  void count_training_time();
  bool save_due() const;
  bool out_of_patience() const;
  bool stops_early() const;
  Evaluation score(int64_t step);
  void evaluate_and_save();
  void save();
  void conclude();

  const Plan& plan_;
  const TrainSettings& settings_;
  Backend& backend_;
  Group& group_;
  Monitor& monitor_;
  const RunFolder* folder_ = nullptr;
  const Origin::Kind origin_;

  RunState state_;
  int64_t step_, last_step_, saved_step_;
  std::deque<PhasePrograms> programs_;
  bool evaluates_ = false, hook_stops_ = false, scoring_ = false;
  std::optional<Saver> saver_;
  std::optional<FeatureTable> train_features_, validation_features_;
  std::optional<EventWriter> train_events_, eval_events_;
  StepQueue queue_;
  Clock::time_point saved_at_ = Clock::now(), counted_at_ = Clock::now();
  double shown_loss_ = 0;
  TrainResult result_;
};

}  // namespace resnet
