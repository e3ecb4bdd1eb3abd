#pragma once

#include <array>

#include "features/linear/fits.h"

namespace resnet {

/// How the best penalty did on each example that it was judged by. The others have zeros.
struct Trial {
  double penalty = 0;
  std::vector<float> losses, hits;
  int64_t examples = 0;  ///< that it was judged by

  double total_loss() const;
};

/// By how many standard errors `trial` has a lower loss than `other`, which is of the same examples.
double lead_of(const Trial& trial, const Trial& other);

struct CrossValidation {
  /// Each example is answered by the model that left out its fold.
  Trial overall;
  /// If it is nested: the same as though that fold did not exist. What these choose may be scored on it.
  std::array<Trial, kFolds> without;
  /// Each left out that fold, and has the penalty of `without` if it is nested, and else of `overall`.
  std::array<LinearModel, kFolds> models;
};

/// Tries penalties from strong to weak until the loss rises. Throws Interrupted, on this rank alone.
CrossValidation cross_validate(const LinearProblem& problem, bool nested, const Monitor& monitor);

struct FittedModel {
  LinearModel model;
  double mean_loss = 0;  ///< over all the examples
  bool has_converged = false;
};

/// The model of all the examples but those of `left_out`, at its minimum. Throws like `cross_validate`.
FittedModel fit_linear_model(const LinearProblem& problem, double penalty, const Monitor& monitor,
                             FoldSet left_out = {});

}  // namespace resnet
