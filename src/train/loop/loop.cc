#include "train/loop/loop.h"

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "train/finetune/classifier_fit.h"
#include "train/loop/start.h"
#include "train/loop/stopping.h"

namespace resnet {
namespace {

void require_finite(const Evaluation& scores) {
  if (are_finite(scores)) return;
  fail("after step {} the model's answers are not finite; start again with a lower --learning_rate",
       scores.step);
}

}  // namespace

// Compiling comes before loading: it refuses what cannot fit, and allocates little until the first run.
TrainingLoop::TrainingLoop(const Plan& plan, Origin origin, Backend& backend, const RunFolder& folder,
                           Monitor& monitor)
    : plan_(plan),
      backend_(backend),
      folder_(folder),
      monitor_(monitor),
      from_scratch_(origin.kind == Origin::Kind::Scratch),
      state_(starting_state(plan, origin)),
      resumed_step_(origin.kind == Origin::Kind::Resumed ? state_.step : -1),
      is_over_(is_over(state_, plan, origin)),
      programs_(plan, backend),
      stepper_(plan, programs_, state_, monitor),
      validator_(plan, programs_, backend, monitor),
      saver_(plan, folder, backend, programs_, resumed_step_) {
  load_variables(backend, programs_.variables(), plan, origin);
}

std::optional<Metrics> TrainingLoop::run() {
  try {
    prepare();
    if (!is_over_) {
      train();
      conclude();
    }
  } catch (const Interrupted&) {
    save_unsaved_steps();
    throw;
  }
  saver_.declare_result(model_step());
  backend_.group().meet();
  if (!plan_.evaluates) return std::nullopt;
  explain_ending();
  return score_model(plan_.dataset.result_split);
}

std::optional<Metrics> TrainingLoop::score_test() {
  if (!plan_.ends_with_test || !state_.finished) return std::nullopt;
  try {
    if (plan_.step.classifier_only) {
      FeatureMaker maker(backend_, plan_.info.inference, plan_, monitor_);
      validator_.use_features(maker, {Split::Test});
    }
    return score_model(Split::Test);
  } catch (const Error& error) {
    if (backend_.group().size() > 1) throw;  // the others would wait for this rank
    warn("The test images have no score: {}.", error.what());
    return std::nullopt;
  }
}

void TrainingLoop::train() {
  // Step 0 may be due, and a run that was stopped in an evaluation makes up for it.
  if (evaluation_is_due() && state_.evaluated_step != state_.step) evaluate_and_save();
  while (goes_on()) {
    const StepBatch batch = next_batch_or_save();
    folder_.require_in_place();
    stepper_.take_step(batch);
    if (evaluation_is_due()) {
      evaluate_and_save();
    } else if (saver_.is_due(state_.step)) {
      save();
    }
    saver_.poll();
  }
  stepper_.finish_pending();
  stepper_.report_overflows();
}

void TrainingLoop::prepare() {
  saver_.open();
  backend_.group().meet();
  if (resumed_step_ >= 0) resume();
  const bool trains = has_steps_left(plan_.stopping, state_);
  if (trains && !plan_.evaluates) state_.model_step = -1;
  if (trains && backend_.group().leads()) {
    const auto eval_folder =
        plan_.evaluates ? std::optional(join_path(folder_.path(), RunFolder::kEvalEvents)) : std::nullopt;
    monitor_.attach(std::make_shared<TensorBoardLog>(folder_.path(), eval_folder, state_.step + 1));
  }
  if (!plan_.custom.hooks.empty()) {
    hooks_ = std::make_shared<HookCaller>(plan_.custom.hooks);
    monitor_.attach(hooks_);
  }
  timer_.resume();
  if (from_scratch_ && start_from_data(backend_, plan_, monitor_))
    restart_optimizer(backend_, programs_.variables(), plan_.seed);
  if (plan_.step.classifier_only) {
    FeatureMaker maker(backend_, plan_.info.inference, plan_, monitor_);
    if (trains) stepper_.use_features(maker.for_training(plan_.dataset.train));
    if (plan_.evaluates) validator_.use_features(maker, {Split::Validation, plan_.dataset.result_split});
  } else if (plan_.fits_classifier_first) {
    fit_classifier(backend_, plan_, monitor_);
    restart_optimizer(backend_, programs_.variables(), plan_.seed);
    if (!evaluation_is_due()) save();
  }
  if (plan_.step.from_activations && trains) {
    const Graph frozen = frozen_part(plan_.network_for(plan_.info.preprocessing), plan_.step);
    stepper_.use_features(FeatureMaker(backend_, frozen, plan_, monitor_).for_training(plan_.dataset.train));
  }
}

void TrainingLoop::resume() {
  const bool had_finished = state_.finished;
  continue_run(state_, plan_);
  if (!has_steps_left(plan_.stopping, state_)) return;
  const std::string model = checkpoint_path(folder_.path(), model_step());
  if (had_finished) {
    saver_.declare_result(model_step());  // in case it was killed before it could
    notice("{} is kept for good.", model);
  }
  const std::optional<CheckpointInfo> info = peek_at_checkpoint(model);
  if (info && !info->calibration.is_empty())
    notice("Step {} keeps its calibration, and later steps will have none.", info->step);
}

void TrainingLoop::conclude() {
  if (plan_.evaluates && state_.evaluated_step != state_.step) evaluate_and_save();
  if (scores_ && !out_of_patience(plan_.stopping, state_)) require_finite(*scores_);
  // A hook may have spoken only after this step was saved, and whoever watches the run must learn of its end.
  if (saver_.saved_step() != state_.step || (stopped_by_hook_ && !state_.finished)) save();
  saver_.finish();
}

void TrainingLoop::explain_ending() const {
  if (leaves_best_step(plan_, state_) && model_step() == state_.best_step) return explain_return_to_best();
  if (reached_threshold(plan_.stopping, state_) && state_.step < plan_.total_steps)
    notice("Stopping early: {} has reached --stop_threshold.", plan_.task->headline().label);
}

Metrics TrainingLoop::score_model(Split split) {
  const int64_t step = model_step();
  std::set<std::string> deciding = deciding_splits(plan_.info);
  // An earlier checkpoint may have been calibrated, or have had other settings.
  if (step != state_.step || step == resumed_step_) {
    const Checkpoint stored = open_checkpoint(folder_.path(), std::to_string(step));
    deciding.merge(deciding_splits(stored));
    scores_ = validator_.score(stored, split);
  } else if (!scores_ || split != Split::Validation) {
    scores_ = validator_.score(step, split, &state_.readout);
  }
  Metrics scores = std::move(scores_).value();
  require_finite(scores);
  scores.optimistic |= deciding.contains(unordered_fingerprint(plan_.dataset[split]));
  return scores;
}

bool TrainingLoop::evaluation_is_due() const {
  return state_.step == 0 ? plan_.falls_back : plan_.evaluates && plan_.evaluates_after(state_.step);
}

bool TrainingLoop::goes_on() {
  if (hooks_) stopped_by_hook_ = backend_.group().any(hooks_->wants_stop());
  return !stopped_by_hook_ && has_steps_left(plan_.stopping, state_);
}

// Data that fails has harmed no weight, so the steps before it are kept.
StepBatch TrainingLoop::next_batch_or_save() {
  try {
    return stepper_.next_batch();
  } catch (const std::exception&) {
    save_unsaved_steps();
    throw;
  }
}

void TrainingLoop::evaluate() {
  try {
    record_scores(state_, scores_.emplace(validator_.score(state_.step)), plan_);
    // It is shown beside the result, so it must be of the same images.
    if (const Split split = plan_.dataset.result_split;
        state_.step == 0 && plan_.falls_back && split != Split::Validation)
      state_.starting_headline = plan_.task->headline().of(validator_.score(0, split));
  } catch (const std::exception&) {
    save_unsaved_steps();
    throw;
  }
}

void TrainingLoop::evaluate_and_save() {
  // An evaluation may be long, and a kill in it must not cost the steps before it too.
  constexpr double kSecondsWorthSaving = 60;
  stepper_.finish_pending();
  if (saver_.saved_step() != state_.step && saver_.seconds_since_save() > kSecondsWorthSaving) save();
  state_.train_seconds += timer_.take_seconds();
  timer_.pause();
  evaluate();
  timer_.resume();
  const Metrics& scores = scores_.value();
  if (are_finite(scores)) save();
  monitor_.tell(&Observer::on_evaluation, scores);
}

void TrainingLoop::explain_return_to_best() const {
  if (ends_below_start(plan_, state_)) {
    notice(
        "Training all layers ended at {}, worse than the {} that the classifier had alone. Step {} "
        "scored best on the validation images, and is the model from here on.",
        plan_.criterion->describe(state_.evaluated_score),
        plan_.criterion->describe(state_.starting_score.value()), state_.best_step);
  } else if (!out_of_patience(plan_.stopping, state_)) {
    notice("Step {} scored best, with {}, and is the model from here on.", state_.best_step,
           plan_.criterion->describe(state_.best_score));
  } else {
    notice("Stopping early: {} evaluations have not beaten step {}, which is the model from here on.",
           state_.evaluations_since_best, state_.best_step);
  }
}

void TrainingLoop::save() {
  stepper_.finish_pending();
  state_.finished =
      state_.step >= plan_.total_steps || stops_early(plan_.stopping, state_) || stopped_by_hook_;
  state_.train_seconds += timer_.take_seconds();
  saver_.save(state_);
}

void TrainingLoop::save_unsaved_steps() {
  if (state_.step > 0 && state_.step > saver_.saved_step()) save();
  saver_.finish();
}

}  // namespace resnet
