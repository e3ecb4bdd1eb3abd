#pragma once

#include "features/model_pass.h"
#include "tasks/classes/class_task.h"

namespace resnet {

/// The temperature that gives the lowest loss on `split` (Guo et al. 2017), between 1/20 and 20. Each row of
/// `scores` begins with `classes` logits.
double fit_temperature(const ClassTask& task, const OutputRows& scores, int64_t classes,
                       const DataSplit& split);

}  // namespace resnet
