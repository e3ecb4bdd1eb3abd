#pragma once

#include <map>
#include <string>

#include "resnet/model.h"
#include "tasks/criteria.h"

/// An evaluation, for those who read it.
namespace resnet {

inline constexpr std::string_view kCrossValidation = "cross_validation";

/// "validation", "cross_validation", "test" or "train".
std::string scored_by(const Evaluation& evaluation);

/// Such as "400 validation images", or "760 training images, by cross-validation".
std::string describe_examples(int64_t examples, std::string_view scored_by);
std::string describe_examples(const Evaluation& evaluation);

/// The task's headline score. It has no value if nothing was scored.
Score headline_score(const Evaluation& evaluation);

/// Such as "95% interval 75.7% to 77.3%".
std::string describe_interval(std::pair<double, double> interval, const Criterion& criterion);

/// Such as "top-1 76.50% (95% interval 75.7% to 77.3%), top-5 98.10%, loss 0.712 on 10000 test images". It
/// has any `criterion` too.
std::string describe_scores(const Evaluation& evaluation, const Criterion* criterion = nullptr);
/// The same after "Step 391: ".
std::string describe(const Evaluation& evaluation, const Criterion* criterion = nullptr);

/// What TensorBoard and hooks get.
std::map<std::string, double> scalars_of(const Evaluation& evaluation);
/// Throws Error if one of the model's metrics would hide one of those.
void require_distinct_metrics(const Model& custom);

}  // namespace resnet
