#pragma once

#include <map>
#include <string>

#include "resnet/model.h"
#include "tasks/criteria.h"

/// An evaluation, for those who read it.
namespace resnet {

/// One line, such as "Step 391: top-1 76.50%, top-5 98.10%, loss 0.712 on 10000 images". It has any
/// `criterion` too.
std::string describe(const Evaluation& evaluation, const Criterion* criterion = nullptr);

/// What TensorBoard and hooks get.
std::map<std::string, double> scalars_of(const Evaluation& evaluation);
/// Throws Error if one of the model's metrics would hide one of those.
void require_distinct_metrics(const Model& custom);

}  // namespace resnet
