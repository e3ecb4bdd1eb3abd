#pragma once

#include <cmath>

#include "train/config/plan.h"
#include "train/loop/run_state.h"

/// When a run's scores end it, and which of them is the best.
namespace resnet {

inline bool out_of_patience(const StopRules& rules, const RunState& state) {
  return rules.patience > 0 && state.evaluations_since_best >= rules.patience;
}

inline bool reached_threshold(const StopRules& rules, const RunState& state) {
  if (!rules.threshold || state.evaluated_step != state.step) return false;
  const double score = state.evaluated_headline;
  return rules.lower_is_better ? score <= *rules.threshold : score >= *rules.threshold;
}

inline bool stops_early(const StopRules& rules, const RunState& state) {
  return out_of_patience(rules, state) || reached_threshold(rules, state);
}

/// Of a run that `stops_early`: the flag that ended it.
inline const char* early_stopping_flag(const StopRules& rules, const RunState& state) {
  return out_of_patience(rules, state) ? "early_stopping_patience" : "stop_threshold";
}

inline bool has_steps_left(const StopRules& rules, const RunState& state) {
  return state.step < rules.last_step && !stops_early(rules, state);
}

inline bool scored_at_end(const Plan& plan, const RunState& state) {
  return state.step >= plan.total_steps && state.evaluated_step == state.step;
}

/// Whether the run has reached its length with a worse score than it began with, and may fall back.
inline bool ends_below_start(const Plan& plan, const RunState& state) {
  return plan.falls_back && scored_at_end(plan, state) && state.starting_score &&
         plan.criterion->prefers(*state.starting_score, state.evaluated_score);
}

inline bool leaves_best_step(const Plan& plan, const RunState& state) {
  const bool asked_for_best =
      plan.ends_with_best && scored_at_end(plan, state) && state.best_step != state.step;
  return asked_for_best || out_of_patience(plan.stopping, state) || ends_below_start(plan, state);
}

/// A step whose scores are not can be neither the best nor the run's model.
inline bool are_finite(const Evaluation& scores) {
  return scores.non_finite == 0 && std::isfinite(scores.loss);
}

/// The better score wins, and between equal ones the lower loss.
inline bool beats_best(const Criterion& criterion, const Evaluation& scores, const RunState& state) {
  const std::optional<double> score = criterion.of(scores);
  if (!are_finite(scores) || !score) return false;
  if (state.best_step < 0) return true;
  return *score != state.best_score ? criterion.prefers(*score, state.best_score)
                                    : scores.loss < state.best_loss;
}

}  // namespace resnet
