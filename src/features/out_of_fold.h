#pragma once

#include "core/matrix.h"
#include "runtime/monitor.h"
#include "tasks/task.h"

namespace resnet {

/// For each row of centred `features`, the logits of a logistic regression that was fitted without that row.
/// `labelled` has the labels of the rows, and keys by which copies and groups stay together. Throws
/// Interrupted.
Matrix out_of_fold_logits(const Matrix& features, const DataSplit& labelled, int64_t classes,
                          const Task& task, Backend& backend, const Monitor& monitor);

}  // namespace resnet
