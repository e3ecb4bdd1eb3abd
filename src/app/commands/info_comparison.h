#pragma once

#include "runtime/open_model.h"

namespace resnet {

/// A table with a row for each run, or its JSON. `choice` says which of each one's checkpoints.
void print_comparison(const std::vector<std::string>& names, ModelName choice, const Monitor& monitor,
                      bool as_json);

}  // namespace resnet
