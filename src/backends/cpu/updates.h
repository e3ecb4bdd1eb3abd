#pragma once

#include <vector>

#include "backends/cpu/plan.h"

namespace resnet::cpu {

struct Update {
  Buffer* variable;
  Buffer* next;  ///< not itself a variable
};

/// Completes `plan` so that each variable ends with its next value, while every step still sees the old one.
/// Where it can, the step that computes the value writes straight into the variable.
void add_updates(Plan& plan, const std::vector<Update>& updates);

}  // namespace resnet::cpu
