#include "train/loop/validator.h"

#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "data/loader/subset.h"
#include "report/summary.h"
#include "runtime/passes/scoring.h"
#include "train/loop/stopping.h"

namespace resnet {
namespace {

[[noreturn]] void refuse_criterion(const Criterion& criterion) {
  fail("these validation images give no {}: it needs {}; choose another --best_metric", criterion.label,
       criterion.needs);
}

/// Whether there is such a score depends on the targets alone, so made-up logits tell before any training.
void require_criterion_possible(const Plan& plan) {
  if (plan.criterion->needs.empty()) return;
  const DataSplit& split = plan.dataset.validation;
  const Model no_custom_metrics;
  SplitScorer scorer(split, plan.info, no_custom_metrics);
  const std::vector<float> logits(plan.info.classes.size());
  for (int64_t example = 0; example < split.size(); ++example) {
    if (split.targets.has(example)) scorer.add(logits, example);
  }
  if (!plan.criterion->of(scorer.result())) refuse_criterion(*plan.criterion);
}

}  // namespace

Validator::Validator(const Plan& plan, RunPrograms& programs, Backend& backend, const Monitor& monitor)
    : plan_(plan), programs_(programs), backend_(backend), monitor_(monitor) {
  if (!plan.evaluates) return;
  if (const DataSplit& split = plan.dataset.validation; !any_is_decodable(split, plan.info.preprocessing))
    fail("none of the {} validation images can be decoded; repair them, or pass --mode train", split.size());
  require_criterion_possible(plan);
}

void Validator::use_features(FeatureMaker& maker, const std::set<Split>& splits) {
  for (const Split split : splits) features_.emplace(split, maker.for_validation(plan_.dataset[split]));
}

Metrics Validator::score(int64_t step, Split split, const Readout* fitted) const {
  const PhasePrograms& programs = programs_.that_took(step);
  ForwardPass& pass = *programs.scorer();
  const BatchSource batches = features_.empty() ? programs.validation_batches(plan_.dataset[split])
                                                : features_.at(split).single_pass(pass.batch_size());
  CheckpointInfo model = plan_.info;
  if (fitted != nullptr && split != Split::Validation) model.readout = *fitted;
  return score_pass(pass, batches, model, step, split);
}

Metrics Validator::score(const Checkpoint& stored, Split split) const {
  const Averages& averages = programs_.averages();
  for (const Variable& variable : stored.inference.variables())
    backend_.set_variable(averages.model_name(variable.name), stored.tensors.at(variable.name));
  const bool fits_our_programs = stored.calibration.is_empty() && stored.settings == plan_.info.settings;
  if (fits_our_programs) return score(stored.step, split, &stored.readout);
  ForwardPass pass(backend_, averages.model_graph(scoring_graph(stored, stored.scored_dtype)), kScoresOutput,
                   plan_.eval_batch_size);
  const LoaderOptions loading = plan_.loading(stored.preprocessing, pass.batch_size(), backend_.group());
  return score_pass(pass, single_pass(plan_.dataset[split], loading), stored, stored.step, split);
}

Metrics Validator::score_pass(ForwardPass& pass, const BatchSource& batches, const CheckpointInfo& model,
                              int64_t step, Split split) const {
  if (plan_.ends_with_views && step == plan_.total_steps) pass.use_views(test_time_views(model));
  if (split == Split::Test)
    notice("Scoring step {} on the test images, which have had no say in the run.", step);
  Metrics metrics = score_split(pass, batches, plan_.dataset[split], model, plan_.custom, monitor_);
  metrics.step = step;
  metrics.dtype = model.scored_dtype;
  notice("{}.", describe(metrics, plan_.criterion));
  return metrics;
}

void record_scores(RunState& state, const Metrics& scores, const Plan& plan) {
  const int64_t step = state.step;
  const std::optional<double> score = plan.criterion->of(scores);
  if (!score && are_finite(scores)) refuse_criterion(*plan.criterion);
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
  state.readout = plan.info.readout;
  plan.task->fit_to_held_out(state.readout, scores);
  state.evaluated_headline = headline;
  state.evaluated_score = score.value_or(NAN);
  if (step == 0 && plan.falls_back) {
    state.starting_headline = headline;
    state.starting_score = score;
  }
  if (are_finite(scores)) state.model_step = step;
  if (leaves_best_step(plan, state) && state.best_step >= 0) state.model_step = state.best_step;
  extend_curve(state.curves.validation_loss, step, scores.loss);
  extend_curve(state.curves.validation_headline, step, headline);
  state.results.push_back(
      result_row(contest_epoch(step, state.data_examples, plan.batch_size), state.train_seconds, scores));
}

}  // namespace resnet
