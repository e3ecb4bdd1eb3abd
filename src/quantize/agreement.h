#pragma once

#include "checkpoint/checkpoint.h"
#include "core/matrix.h"

/// How far a quantised model's logits, a row for each image, stray from the float model's.
namespace resnet {

/// Whether each image gets the same answer, under the model's task and thresholds.
std::vector<bool> same_answers(const CheckpointInfo& model, const Matrix& exact, const Matrix& rounded);

/// The share of answers that errors of this size change. A few hundred images show too few changes to count,
/// so it counts those of errors that are several times larger, in both directions, and scales that down.
double expected_disagreement(const CheckpointInfo& model, const Matrix& exact, const Matrix& rounded);

/// The mean distance between the rows that `rounded` has and their likes. A mean of squares would go by a few
/// images with extreme values, whose answers are the least in doubt.
double mean_distance(const Matrix& exact, const Matrix& rounded);

}  // namespace resnet
