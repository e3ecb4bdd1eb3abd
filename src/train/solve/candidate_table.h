#pragma once

#include "resnet/train.h"
#include "tasks/criteria.h"

namespace resnet {

/// Posts them as a table of notices. `headline` is what their scores are.
void announce_candidates(const std::vector<Candidate>& candidates, const Criterion& headline);

/// Such as "facebook/dinov2-small, its last and inner layers, on whole images".
std::string describe(const Candidate& candidate);

}  // namespace resnet
