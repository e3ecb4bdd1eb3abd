#pragma once

#include "backends/cpu/plan.h"

namespace resnet::cpu {

struct Reduction {
  Buffer* part;   ///< this rank's
  Buffer* total;  ///< over all ranks
};

/// Adds the steps that sum over `plan.group`. The parts travel in buckets, each as soon as the steps already
/// in the plan have written it, while later steps still run. All ranks must list the same sizes in the same
/// order. The totals are waited for just before step `first_use`.
void add_reductions(Plan& plan, const std::vector<Reduction>& reductions, size_t first_use);

}  // namespace resnet::cpu
