#include "features/linear/cross_validation.h"

#include <algorithm>
#include <cmath>
#include <numeric>
#include <unordered_map>

namespace resnet {
namespace {

FoldSet set_of(int fold) { return FoldSet().set(fold); }

/// Each fold alone, and if `nested` each pair. A pair's model serves both of its folds as the inner one.
std::vector<FoldSet> sets_to_leave_out(bool nested) {
  std::vector<FoldSet> sets;
  sets.reserve(size_t{kFolds} * kFolds);
  for (int fold = 0; fold < kFolds; ++fold) sets.push_back(set_of(fold));
  for (int fold = 0; nested && fold < kFolds; ++fold) {
    for (int other = 0; other < fold; ++other) sets.push_back(set_of(fold) | set_of(other));
  }
  return sets;
}

/// Turns the models' outcomes into trials.
class Judge {
 public:
  Judge(const LinearProblem& problem, std::vector<FoldSet> sets) : problem_(problem), sets_(std::move(sets)) {
    for (int64_t example = 0; example < problem.examples.size(); ++example) {
      for (const int32_t label : problem.examples.classes_of(example))
        folds_of_class_[label].set(problem.folds[example]);
    }
  }

  /// As though the `absent` folds did not exist.
  Trial trial(const LinearFits::Outcomes& outcomes, FoldSet absent, double penalty) const {
    const int64_t count = problem_.examples.size();
    Trial trial = {penalty, std::vector<float>(count), std::vector<float>(count)};
    for (int64_t example = 0; example < count; ++example) {
      const int fold = problem_.folds[example];
      const FoldSet unseen = absent | set_of(fold);
      if (absent[fold] || !can_be_learnt(example, unseen)) continue;
      const int64_t model = std::ranges::find(sets_, unseen) - sets_.begin();
      trial.losses[example] = outcomes.losses[example][model];
      trial.hits[example] = outcomes.hits[example][model];
      ++trial.examples;
    }
    return trial;
  }

 private:
  // An example of a class that the model has never seen would only speak for the strongest penalty.
  bool can_be_learnt(int64_t example, FoldSet unseen) const {
    const auto is_seen = [&](int32_t label) { return (folds_of_class_.at(label) & ~unseen).any(); };
    return std::ranges::all_of(problem_.examples.classes_of(example), is_seen);
  }

  const LinearProblem& problem_;
  std::vector<FoldSet> sets_;
  std::unordered_map<int32_t, FoldSet> folds_of_class_;
};

/// Returns whether `trial` has taken the place of `best`.
bool keep_better(Trial& best, Trial trial) {
  if (!best.losses.empty() && trial.total_loss() >= best.total_loss()) return false;
  best = std::move(trial);
  return true;
}

}  // namespace

double Trial::total_loss() const { return std::accumulate(losses.begin(), losses.end(), 0.0); }

double lead_of(const Trial& trial, const Trial& other) {
  const double gain = other.total_loss() - trial.total_loss();
  const double mean = gain / static_cast<double>(trial.losses.size());
  double squares = 0;
  for (size_t i = 0; i < trial.losses.size(); ++i)
    squares += std::pow(other.losses[i] - trial.losses[i] - mean, 2);
  return squares > 0 ? gain / std::sqrt(squares) : 0;
}

CrossValidation cross_validate(const LinearProblem& problem, bool nested, const Monitor& monitor) {
  constexpr int kPenalties = 8;
  constexpr double kStrongestPenalty = 0.5, kFactor = 4;
  constexpr double kTolerance = 1e-2;  // the bound is loose, and losses are then within a thousandth
  const std::vector<FoldSet> sets = sets_to_leave_out(nested);
  const Judge judge(problem, sets);
  LinearFits fits(problem, sets);
  CrossValidation best;
  bool has_improved = true;
  for (int step = 0; step < kPenalties && has_improved; ++step) {
    const double penalty = kStrongestPenalty / std::pow(kFactor, step);
    fits.solve(penalty, kTolerance, monitor);
    const LinearFits::Outcomes outcomes = fits.outcomes();
    const bool is_best = has_improved = keep_better(best.overall, judge.trial(outcomes, {}, penalty));
    for (int fold = 0; fold < kFolds; ++fold) {
      const bool suits_fold =
          nested ? keep_better(best.without.at(fold), judge.trial(outcomes, set_of(fold), penalty)) : is_best;
      if (suits_fold) best.models.at(fold) = fits.model(fold);
      has_improved |= suits_fold;
    }
  }
  return best;
}

FittedModel fit_linear_model(const LinearProblem& problem, double penalty, const Monitor& monitor,
                             FoldSet left_out) {
  constexpr double kTolerance = 1e-3;
  LinearFits fits(problem, {left_out});
  const bool has_converged = fits.solve(penalty, kTolerance, monitor);
  const Matrix losses = fits.outcomes().losses;
  double total = 0;
  for (int64_t example = 0; example < losses.rows(); ++example) total += losses[example][0];
  return {fits.model(0), total / static_cast<double>(losses.rows()), has_converged};
}

}  // namespace resnet
