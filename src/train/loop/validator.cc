#include "train/loop/validator.h"

#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "report/summary.h"
#include "runtime/passes/scoring.h"
#include "train/loop/stopping.h"

namespace resnet {
namespace {

void require_decodable(const DataSplit& split, const Preprocessing& preprocessing) {
  Loader loader(split, {.preprocessing = preprocessing, .batch_size = 1, .threads = 1});
  while (const std::optional<Batch> batch = loader.next()) {
    if (batch->indices[0] != Batch::kNoExample) return;
  }
  fail("none of the {} validation images can be decoded; repair them, or pass --mode train", split.size());
}

}  // namespace

Validator::Validator(const Plan& plan, RunPrograms& programs, const Monitor& monitor)
    : plan_(plan), programs_(programs), monitor_(monitor) {
  if (plan.evaluates) require_decodable(plan.dataset.validation, plan.info.preprocessing);
}

Metrics Validator::score(int64_t step) const {
  const DataSplit& split = plan_.dataset.validation;
  const PhasePrograms& programs = programs_.that_took(step);
  ForwardPass& pass = *programs.scorer();
  if (plan_.ends_with_views && step == plan_.total_steps) pass.use_views(test_time_views(plan_.info));
  const BatchSource batches =
      features_ ? features_->single_pass(pass.batch_size()) : programs.validation_batches(split);
  Metrics metrics = score_split(pass, batches, split, plan_.info, plan_.custom, monitor_);
  metrics.step = step;
  metrics.dtype = plan_.info.scored_dtype;
  notice("{}.", describe(metrics, plan_.criterion));
  return metrics;
}

void record_scores(RunState& state, const Evaluation& scores, const Plan& plan) {
  const int64_t step = state.step;
  if (scores.non_finite > 0 && step == plan.total_steps)
    fail("after step {} the model's answers are not finite; start again with a lower --learning_rate", step);
  const std::optional<double> score = plan.criterion->of(scores);
  if (!score && scores.non_finite == 0) {
    fail("these validation images give no {}: it needs {}; choose another --best_metric",
         plan.criterion->label, plan.criterion->needs);
  }
  // An evaluation out of turn, as when the run is stopped, does not try the patience.
  const bool in_turn = plan.evaluates_after(step);
  if (beats_best(*plan.criterion, scores, state)) {
    state.best_step = step;
    state.best_score = score.value();
    state.best_loss = scores.loss;
    state.evaluations_since_best = 0;
  } else if (in_turn && state.best_step >= 0) {
    ++state.evaluations_since_best;
  }
  const double headline = plan.task->headline().of(scores).value_or(NAN);
  state.evaluated_step = step;
  state.evaluated_headline = headline;
  state.evaluated_score = score.value_or(NAN);
  if (step == 0 && plan.falls_back) {
    state.starting_headline = headline;
    state.starting_score = score;
  }
  state.scored_step = leaves_best_step(plan, state) ? state.best_step : step;
  extend_curve(state.curves.validation_loss, step, scores.loss);
  extend_curve(state.curves.validation_headline, step, headline);
  state.results.push_back(
      result_row(contest_epoch(step, state.data_examples, plan.batch_size), state.train_seconds, scores));
}

}  // namespace resnet
