#pragma once

#include "tasks/task.h"

namespace resnet {

/// The share of new images whose number is to lie in their answer's interval.
inline constexpr double kIntervalCoverage = 0.9;

/// Its scores are the means over the columns. The references must outlive it.
std::unique_ptr<Scorer> number_scorer(const DataSplit& split, const CheckpointInfo& model);

std::vector<Criterion> number_criteria();
ScoreSheet number_sheet(const Evaluation& evaluation);

/// The margin that would have held `kIntervalCoverage` of these errors and of one more, which is split
/// conformal prediction. Nothing if they are too few.
std::optional<float> margin_for(const NumberPairs& held_out);

}  // namespace resnet
