#include "train/loop/stepper.h"

#include <cmath>

#include "core/notice.h"

namespace resnet {

Stepper::Stepper(const Plan& plan, RunPrograms& programs, RunState& state, const Monitor& monitor)
    : plan_(plan),
      programs_(programs),
      state_(state),
      monitor_(monitor),
      queue_(plan.most_steps_in_flight,
             [this](int64_t step, const TensorMap& outputs) { record(step, outputs); }) {}

BatchSource Stepper::open_batches() const {
  const PhasePrograms& programs = programs_.after(state_.step);
  if (features_) return features_->shuffled(programs.rank_batch_size(), plan_.seed, state_.examples_seen);
  if (plan_.phases.size() > 1)
    notice("Training at {} pixels from step {}.", programs.phase().training.shape().height, state_.step);
  return programs.training_batches(state_.examples_seen);
}

StepBatch Stepper::next_batch() {
  // The old loader goes first, so that two never hold their batches at once.
  const bool phase_begins = programs_.after(state_.step).phase().first_step == state_.step;
  if (phase_begins) batches_ = nullptr;
  if (!batches_) batches_ = open_batches();
  monitor_.poll();
  monitor_.progress(
      {"Training", state_.step * plan_.batch_size, plan_.stopping.last_step * plan_.batch_size});
  return plan_.with_targets(batches_().value(), plan_.dataset.train);
}

void Stepper::take_step(const StepBatch& batch) {
  const int64_t step = state_.step;
  const double rate = plan_.schedule.rate(step);
  const auto abandon = [this] { return monitor_.interrupted(); };
  const auto start = [&] {
    return programs_.after(step).step().start(batch, rate, plan_.seed, step, abandon);
  };
  if (!queue_.add(step + 1, start)) throw Interrupted();
  ++state_.step;
  state_.examples_seen += plan_.batch_size;
  state_.learning_rate = rate;
}

void Stepper::record(int64_t step, const TensorMap& outputs) {
  const StepReport report = {step, outputs.at(kLossOutput).at(0), outputs.at(kAccuracyOutput).at(0),
                             plan_.schedule.rate(step - 1)};
  ++steps_recorded_;
  if (outputs.contains(kSkippedOutput)) steps_overflowed_ += std::llround(outputs.at(kSkippedOutput).at(0));
  monitor_.tell(&Observer::on_step, report);

  ++state_.window_steps;
  state_.window_loss += report.loss;
  state_.window_accuracy += report.accuracy;
  state_.train_loss = state_.window_loss / static_cast<double>(state_.window_steps);
  if (step % plan_.steps_between_summaries == 0 || step == plan_.total_steps) summarize(step, outputs);
}

void Stepper::summarize(int64_t step, const TensorMap& outputs) {
  const double accuracy = state_.window_accuracy / static_cast<double>(state_.window_steps);
  const double rate = plan_.schedule.rate(step - 1);
  std::map<std::string, double> scalars = {{"loss", state_.train_loss},
                                           {"accuracy", accuracy},
                                           {"learning_rate", rate},
                                           {"epoch", static_cast<double>(step) / plan_.steps_per_epoch}};
  for (const char* name : {kDecayLossOutput, kLossScaleOutput}) {
    if (outputs.contains(name)) scalars[name] = outputs.at(name).at(0);
  }
  monitor_.tell(&Observer::on_summary, step, scalars);
  extend_curve(state_.curves.train_loss, step, state_.train_loss);
  extend_curve(state_.curves.train_headline, step, accuracy);
  extend_curve(state_.curves.learning_rate, step, rate);
  state_.window_steps = 0;
  state_.window_loss = state_.window_accuracy = 0;
}

void Stepper::report_overflows() const {
  if (steps_overflowed_ == 0) return;
  notice("{} of {} steps were skipped because their gradients overflowed.", steps_overflowed_,
         steps_recorded_);
}

}  // namespace resnet
