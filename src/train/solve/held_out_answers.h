#pragma once

#include "train/solve/contest.h"

/// The answers that a run without a validation split is scored by, and that intervals come from. Both
/// functions stop at 2^25 logits, with answers for a part of the images.
namespace resnet {

/// Each fold is answered by the entry and the penalty that a nested contest picks without it, or else by the
/// winner.
OutOfFoldAnswers answers_of(const Contest& contest, const SolveJob& job);

/// For data that is too large for that: the choices have been made on a sample. `problem` is of `sample`.
/// Where one fit takes long, only one fold is answered. Throws Interrupted.
OutOfFoldAnswers answers_at(double penalty, const LinearProblem& problem, const Sample& sample,
                            const SolveJob& job);

}  // namespace resnet
