#pragma once

#include "train/config/plan.h"
#include "train/loop/run_state.h"

/// When a run's scores end it, and which of them is the best.
namespace resnet {

inline bool out_of_patience(const StopRules& rules, const RunState& state) {
  return rules.patience > 0 && state.evaluations_since_best >= rules.patience;
}

inline bool reached_threshold(const StopRules& rules, const RunState& state) {
  return rules.threshold && state.evaluated_step == state.step && state.evaluated_top1 >= *rules.threshold;
}

inline bool stops_early(const StopRules& rules, const RunState& state) {
  return out_of_patience(rules, state) || reached_threshold(rules, state);
}

inline bool has_steps_left(const StopRules& rules, const RunState& state) {
  return state.step < rules.last_step && !stops_early(rules, state);
}

/// Whether the run has reached its length with a lower score than it began with, and may fall back.
inline bool ends_below_start(const Plan& plan, const RunState& state) {
  const bool scored_at_end = state.step >= plan.total_steps && state.evaluated_step == state.step;
  return plan.falls_back && scored_at_end && state.starting_top1 &&
         state.evaluated_top1 < *state.starting_top1;
}

inline bool leaves_best_step(const Plan& plan, const RunState& state) {
  return out_of_patience(plan.stopping, state) || ends_below_start(plan, state);
}

/// A higher top-1 wins, and between equal ones the lower loss.
inline bool beats_best(const Evaluation& scores, const RunState& state) {
  if (scores.non_finite > 0) return false;
  if (state.best_step < 0) return true;
  return scores.top1 != state.best_top1 ? scores.top1 > state.best_top1 : scores.loss < state.best_loss;
}

}  // namespace resnet
