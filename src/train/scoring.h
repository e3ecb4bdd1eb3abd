#pragma once

#include "checkpoint/checkpoint.h"
#include "tasks/task.h"
#include "train/forward_pass.h"

namespace resnet {

/// Scores the logits that `pass` gives for `batches`, which are those of `split`. Of `model`, only the task,
/// the classes and the settings count. Throws Error if no image is usable, and Interrupted.
Metrics score_split(ForwardPass& pass, const BatchSource& batches, const DataSplit& split,
                    const CheckpointInfo& model, const Model& custom, const Monitor& monitor);

/// Says so if `dtype` is a half type that will not be faster on `backend`.
void notice_if_not_faster(const Backend& backend, DType dtype);

}  // namespace resnet
