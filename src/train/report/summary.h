#pragma once

#include <map>
#include <string>

#include "checkpoint/checkpoint.h"
#include "resnet/model.h"
#include "train/report/report.h"

/// An evaluation, for those who read it.
namespace resnet {

/// One line, such as "Step 391: top-1 76.50%, top-5 98.10%, loss 0.712 on 10000 images".
std::string describe(const Evaluation& evaluation);

/// What TensorBoard and hooks get.
std::map<std::string, double> scalars_of(const Evaluation& evaluation);
/// Throws Error if one of the model's metrics would hide one of those.
void require_distinct_metrics(const Model& custom);

/// The HTML page about `model`'s score on `split`. `more_facts` follow those that the model tells.
std::string evaluation_report(const std::string& title, const CheckpointInfo& model, const Metrics& metrics,
                              const DataSplit& split, const Curves& curves, const Facts& more_facts);

}  // namespace resnet
