#include "train/estimator.h"

#include <algorithm>
#include <cmath>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/notice.h"
#include "train/model_facts.h"
#include "train/start.h"

namespace resnet {
namespace {

RunState starting_state(const Plan& plan, const Origin& origin) {
  const Dataset& data = plan.input.dataset;
  RunState state;
  if (origin.kind == Origin::Kind::Resumed) {
    state = decode_run_state(origin.checkpoint.progress);
    if (state.data_fingerprint != data.fingerprint && !plan.settings.allow_changes) {
      fail(
          "{}: the training data has changed: it had {} images (fingerprint {:.12}), and now has {} "
          "({:.12}); pass --allow_changes to go on with the new data, or use a new --model_dir",
          origin.checkpoint.path, state.data_examples, state.data_fingerprint, data.train.size(),
          data.fingerprint);
    }
  }
  state.data_fingerprint = data.fingerprint;
  state.data_examples = data.train.size();
  return state;
}

void require_decodable(const Split& split, const Preprocessing& preprocessing) {
  Loader loader(split, {preprocessing, 1, 1});
  while (const std::optional<Batch> batch = loader.next()) {
    if (batch->indices[0] >= 0) return;
  }
  fail("none of the {} validation images can be decoded; repair them, or pass --mode train", split.size());
}

bool has_hooks(const Plan& plan) { return plan.custom != nullptr && !plan.custom->hooks.empty(); }

}  // namespace

Estimator::Estimator(const Plan& plan, Origin origin, Backend& backend, Monitor& monitor)
    : plan_(plan),
      settings_(plan.settings),
      backend_(backend),
      group_(backend.group()),
      monitor_(monitor),
      origin_(origin.kind),
      state_(starting_state(plan, origin)),
      step_(origin_ == Origin::Kind::Resumed ? origin.checkpoint.step : 0),
      last_step_(std::min(plan.total_steps, settings_.max_train_steps.value_or(plan.total_steps))),
      saved_step_(origin_ == Origin::Kind::Resumed ? step_ : -1),
      queue_(has_hooks(plan) && !backend.is_accelerator() ? 1 : settings_.iterations_per_loop,
             [this](int64_t step, const TensorMap& outputs) { record_step(step, outputs); }) {
  // Compiling comes first: it refuses what cannot fit, and allocates little until the first run.
  for (const Phase& phase : plan.phases) programs_.emplace_back(plan, phase, backend);
  load_variables(backend, programs_[0].variables(), plan, origin);
  evaluates_ = programs_[0].scorer() != nullptr;
  if (evaluates_) require_decodable(plan.input.dataset.validation, plan.info.preprocessing);
}

TrainResult Estimator::train(const RunFolder& folder) {
  folder_ = &folder;
  if (group_.leads()) {
    folder.set_aside_after(saved_step_);
    saver_.emplace(folder, backend_, programs_[0].variables(), settings_.keep_checkpoint_max,
                   settings_.use_async_checkpointing.value_or(is_remote(folder.path())));
  }
  group_.meet();
  announce();
  adopt_length();
  try {
    prepare_inputs();
    run_steps();
    conclude();
  } catch (const Interrupted&) {
    result_.interrupted = true;
    queue_.finish_all();
    if (step_ > std::max<int64_t>(saved_step_, 0)) save();
  }
  if (saver_) saver_->finish();
  saver_.reset();
  result_.step = result_.evaluation && !result_.interrupted ? result_.evaluation->step : step_;
  result_.train_loss = step_ == 0 ? NAN : state_.train_loss;
  return result_;
}

void Estimator::announce() const {
  const Dataset& data = plan_.input.dataset;
  const ImageShape shape = plan_.phases[0].training.shape();
  notice("Data: {}, {} training and {} validation images in {} classes.{}", data.kind, data.train.size(),
         data.validation.size(), data.class_names.size(),
         data.synthetic ? " It is synthetic: scores mean nothing." : "");
  notice("Model: {} with {} parameters, on {}x{} images.{}", describe_model(plan_.info),
         parameter_count(plan_.info.inference), shape.height, shape.width,
         origin_ != Origin::Kind::Pretrained ? ""
         : plan_.new_classifier ? " The body is pretrained, and the classifier new."
                                : " It is pretrained, and keeps its classifier since the classes match.");
  const int64_t groups = plan_.batch_size / plan_.micro_batch_size;
  notice("Recipe {}: {} steps ({:.4g} epochs) of {} images{}, in {} on {}{}.", settings_.recipe.value_or(""),
         plan_.total_steps, static_cast<double>(plan_.total_steps) / plan_.steps_per_epoch, plan_.batch_size,
         groups > 1 ? fmt::format(" as {} micro-batches of {}", groups, plan_.micro_batch_size) : "",
         settings_.dtype, backend_.description(),
         group_.size() > 1 ? fmt::format(" in each of {} ranks", group_.size()) : "");
  if (settings_.evaluate && !evaluates_) notice("There is no validation data, so nothing will be evaluated.");
  const double unfaded =
      std::pow(settings_.batch_norm_decay.value_or(0), static_cast<double>(plan_.total_steps));
  if (unfaded > 0.01 && settings_.pretrained.empty()) {
    notice(
        "Batch norm's moving statistics will not settle in so few steps, and scores will be low; lower "
        "--batch_norm_decay.");
  }
}

void Estimator::adopt_length() {
  const int64_t before = std::exchange(state_.total_steps, plan_.total_steps);
  if (origin_ != Origin::Kind::Resumed) return;
  if (step_ >= last_step_) {
    notice("Step {} is already reached, so there is nothing to train. To go on, {}.", step_,
           step_ < plan_.total_steps ? "raise or omit --max_train_steps"
                                     : "give a larger --train_epochs or --train_steps");
    return;
  }
  if (stops_early()) {
    notice("The run stopped early at step {}, so there is nothing to train. To go on, raise --{}.", step_,
           out_of_patience() ? "early_stopping_patience" : "stop_threshold");
    return;
  }
  notice("Resuming from step {}.", step_);
  if (before != plan_.total_steps) {
    notice("The run now has {} steps rather than {}, which moves the learning rate from {:.4g} to {:.4g}.",
           plan_.total_steps, before, state_.learning_rate, plan_.schedule.rate(step_));
  }
  if (std::exchange(state_.finished, false)) {
    state_.kept_steps.push_back(step_);
    notice("{} is kept for good.", checkpoint_path(folder_->path(), step_));
  }
  if (!evaluates_) state_.scored_step = -1;
}

void Estimator::prepare_inputs() {
  const Dataset& data = plan_.input.dataset;
  const bool trains = step_ < last_step_ && !stops_early();
  if (trains && group_.leads()) {
    train_events_.emplace(folder_->path(), step_ + 1);
    if (evaluates_) eval_events_.emplace(join_path(folder_->path(), RunFolder::kEvalEvents), step_ + 1);
  }
  counted_at_ = Clock::now();
  if (settings_.fine_tune) {
    FeatureMaker maker(backend_, plan_, monitor_);
    if (trains) train_features_.emplace(maker.for_training(data.train));
    if (evaluates_) validation_features_.emplace(maker.for_validation(data.validation));
  } else if (plan_.new_classifier && settings_.recipe == "finetune") {
    fit_classifier(backend_, plan_, monitor_);
    std::vector<Variable> slots = programs_[0].variables();
    std::erase_if(slots, [](const Variable& variable) { return variable.role != Role::State; });
    initialize_variables(backend_, slots, settings_.seed);
    restart_averages(backend_, programs_[0].averages());
    save();
  }
}

PhasePrograms& Estimator::programs_after(int64_t steps) {
  const auto begun =
      std::ranges::count_if(plan_.phases, [&](const Phase& phase) { return phase.first_step <= steps; });
  return programs_[std::max<int64_t>(begun, 1) - 1];
}

BatchSource Estimator::training_batches() {
  if (train_features_)
    return train_features_->shuffled(plan_.batch_size / group_.size(), plan_.order.seed,
                                     state_.examples_seen);
  const PhasePrograms& programs = programs_after(step_);
  if (programs_.size() > 1)
    notice("Training at {} pixels from step {}.", programs.phase().training.shape().height, step_);
  return programs.training_batches(state_.examples_seen);
}

void Estimator::run_steps() {
  // A run that was stopped in an evaluation makes up for it.
  if (evaluates_ && plan_.evaluates_after(step_) && state_.evaluated_step != step_) evaluate_and_save();
  if (step_ >= last_step_ || stops_early()) return;
  BatchSource batches;
  while (step_ < last_step_ && !stops_early()) {
    if (programs_after(step_).phase().first_step == step_) batches = nullptr;
    if (!batches) batches = training_batches();
    take_step(batches);
    if (evaluates_ && plan_.evaluates_after(step_)) {
      evaluate_and_save();
    } else if (save_due()) {
      save();
    }
    if (saver_) saver_->poll();
    if (has_hooks(plan_) && group_.any(hook_stops_)) last_step_ = step_;
  }
  queue_.finish_all();
}

void Estimator::take_step(const BatchSource& batches) {
  monitor_.poll();
  std::string detail = fmt::format("step {}/{}", step_, plan_.total_steps);
  if (shown_loss_ > 0) detail += fmt::format("  loss {:.3f}", shown_loss_);
  monitor_.progress("Training", step_ * plan_.batch_size, last_step_ * plan_.batch_size, detail);
  StepBatch batch;
  try {
    batch = weighted(batches().value_or(Batch()), plan_.class_weights);
  } catch (const Error&) {
    if (step_ > std::max<int64_t>(saved_step_, 0)) save();
    if (saver_) saver_->finish();
    throw;
  }
  const double rate = plan_.schedule.rate(step_);
  const auto start = [&] {
    return programs_after(step_).step().start(batch, rate, settings_.seed, step_,
                                              [this] { return monitor_.interrupted(); });
  };
  if (!queue_.add(step_ + 1, start)) throw Interrupted();
  ++step_;
  ++result_.steps_taken;
  state_.examples_seen += plan_.batch_size;
  state_.learning_rate = rate;
}

void Estimator::count_training_time() {
  const double seconds = seconds_since(std::exchange(counted_at_, Clock::now()));
  if (!scoring_) state_.train_seconds += seconds;
}

void Estimator::call_hooks(Event event) {
  for (const Hook& hook : plan_.custom->hooks) hook(event);
  hook_stops_ |= event.stop;
}

void Estimator::record_step(int64_t step, const TensorMap& outputs) {
  const double loss = outputs.at(kLossOutput).at(0);
  shown_loss_ = shown_loss_ == 0 ? loss : 0.95 * shown_loss_ + 0.05 * loss;
  if (outputs.contains(kSkippedOutput))
    result_.steps_overflowed += std::llround(outputs.at(kSkippedOutput).at(0));
  if (has_hooks(plan_)) {
    call_hooks({Event::Kind::Step,
                step,
                {{"loss", loss},
                 {"accuracy", outputs.at(kAccuracyOutput).at(0)},
                 {"learning_rate", plan_.schedule.rate(step - 1)}}});
  }
  const auto count = static_cast<double>(++state_.window_steps);
  state_.window_loss += loss;
  state_.window_accuracy += outputs.at(kAccuracyOutput).at(0);
  state_.train_loss = state_.window_loss / count;
  const int64_t period = settings_.log_steps.value_or(std::clamp<int64_t>(plan_.total_steps / 100, 1, 100));
  if (step % period != 0 && step != plan_.total_steps) return;

  const double accuracy = state_.window_accuracy / count;
  const double rate = plan_.schedule.rate(step - 1);
  std::vector<std::pair<std::string, double>> scalars = {
      {"loss", state_.train_loss},
      {"accuracy", accuracy},
      {"learning_rate", rate},
      {"epoch", static_cast<double>(step) / plan_.steps_per_epoch}};
  for (const char* name : {kDecayLossOutput, kLossScaleOutput}) {
    if (outputs.contains(name)) scalars.emplace_back(name, outputs.at(name).at(0));
  }
  if (train_events_) train_events_->write_scalars(step, scalars);
  extend_curve(state_.curves.train_loss, step, state_.train_loss);
  extend_curve(state_.curves.train_top1, step, accuracy);
  extend_curve(state_.curves.learning_rate, step, rate);
  state_.window_steps = 0;
  state_.window_loss = state_.window_accuracy = 0;
}

bool Estimator::save_due() const {
  const int64_t period = settings_.save_checkpoints_steps;
  return (period > 0 && step_ % period == 0) || seconds_since(saved_at_) >= settings_.save_checkpoints_secs;
}

bool Estimator::out_of_patience() const {
  return settings_.early_stopping_patience > 0 &&
         state_.evaluations_since_best >= settings_.early_stopping_patience;
}

bool Estimator::stops_early() const {
  return out_of_patience() ||
         (state_.evaluated_step == step_ && state_.evaluated_top1 >= settings_.stop_threshold.value_or(2));
}

Evaluation Estimator::score(int64_t step) {
  const Split& split = plan_.input.dataset.validation;
  const PhasePrograms& programs = programs_after(step - 1);
  ForwardPass& scorer = *programs.scorer();
  const BatchSource batches = validation_features_ ? validation_features_->single_pass(scorer.batch_size())
                                                   : programs.validation_batches(split);
  count_training_time();
  scoring_ = true;
  Evaluation evaluation = evaluate(scorer, batches, split.size(), step, monitor_, plan_.custom);
  count_training_time();
  scoring_ = false;
  notice("{}.", describe(evaluation));
  return evaluation;
}

void Estimator::evaluate_and_save() {
  // An evaluation may be long, and a kill in it must not cost the steps before it too.
  constexpr double kSecondsWorthSaving = 60;
  queue_.finish_all();
  if (saved_step_ != step_ && seconds_since(saved_at_) > kSecondsWorthSaving) save();
  const Metrics& metrics = result_.evaluation.emplace(score(step_)).metrics;
  if (metrics.non_finite > 0 && step_ == plan_.total_steps) {
    fail("after step {} the model's answers are not finite; start again with a lower --learning_rate", step_);
  }
  const bool best = metrics.non_finite == 0 &&
                    (state_.best_step < 0 ||
                     std::pair(metrics.top1, -metrics.loss) > std::pair(state_.best_top1, -state_.best_loss));
  if (best) {
    state_.best_step = step_;
    state_.best_top1 = metrics.top1;
    state_.best_loss = metrics.loss;
    state_.evaluations_since_best = 0;
  } else if (plan_.evaluates_after(step_) && state_.best_step >= 0) {
    ++state_.evaluations_since_best;
  }
  state_.evaluated_step = step_;
  state_.evaluated_top1 = metrics.top1;
  state_.scored_step = out_of_patience() ? state_.best_step : step_;
  extend_curve(state_.curves.validation_loss, step_, metrics.loss);
  extend_curve(state_.curves.validation_top1, step_, metrics.top1);
  state_.results.push_back({contest_epoch(step_, state_.data_examples, plan_.batch_size),
                            state_.train_seconds, metrics.top1, metrics.top5});
  const std::vector<std::pair<std::string, double>> scores = summaries(*result_.evaluation);
  if (eval_events_) eval_events_->write_scalars(step_, scores);
  save();
  if (has_hooks(plan_)) call_hooks({Event::Kind::Evaluation, step_, {scores.begin(), scores.end()}});
}

void Estimator::save() {
  queue_.finish_all();
  state_.finished = step_ >= plan_.total_steps || stops_early();
  count_training_time();
  if (saver_) {
    Saver& saver = *saver_;
    const PhasePrograms& programs = programs_after(step_ - 1);
    CheckpointInfo info = plan_.info;
    info.step = step_;
    info.preprocessing = programs.phase().evaluation;
    info.inference = programs.inference();
    info.progress = encode(state_);
    if (info.preprocessing != plan_.preprocessing)
      info.progress[kBasePreprocessingKey] = serialize_preprocessing(plan_.preprocessing);
    saver.save(std::move(info), state_);
  }
  saved_step_ = step_;
  saved_at_ = Clock::now();
}

void Estimator::conclude() {
  if (evaluates_ && state_.evaluated_step != step_) evaluate_and_save();
  if (saved_step_ != step_) save();
  if (saver_) saver_->finish();
  group_.meet();
  if (!evaluates_) return;
  if (out_of_patience()) {
    notice("Stopping early: {} evaluations have not beaten step {}, which is the model from here on.",
           state_.evaluations_since_best, state_.best_step);
    const Checkpoint best = read_checkpoint(checkpoint_path(folder_->path(), state_.best_step));
    for (const Variable& variable : best.inference.variables()) {
      backend_.set_variable(programs_[0].averages().model_name(variable.name),
                            best.tensors.at(variable.name));
    }
    result_.evaluation = score(best.step);
  } else if (stops_early() && step_ < plan_.total_steps) {
    notice("Stopping early: top-1 has reached --stop_threshold.");
  }
  if (!result_.evaluation) result_.evaluation = score(step_);
  if (!group_.leads()) return;
  result_.report_path = folder_->write_report(evaluation_report(
      folder_->path(), plan_.info, *result_.evaluation, plan_.input.dataset.validation, state_.curves));
}

}  // namespace resnet
