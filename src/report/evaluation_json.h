#pragma once

#include "core/json.h"
#include "resnet/train.h"

namespace resnet {

/// The scores, under the names that --json and the Python package give them.
void add_evaluation_fields(OrderedJson& json, const Evaluation& evaluation);

/// The scores, with their step and whether the data was synthetic.
OrderedJson evaluation_json(const Evaluation& evaluation);
/// Null if there is none.
OrderedJson evaluation_json(const std::optional<Evaluation>& evaluation);

OrderedJson candidates_json(const std::vector<Candidate>& candidates);

}  // namespace resnet
