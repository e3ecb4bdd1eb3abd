#pragma once

#include <string_view>
#include <vector>

#include "resnet/calibrate.h"

/// The values of --recall and --precision. `flag` is one of those names. Both functions throw UsageError.
namespace resnet {

/// From such as "rust=0.95,leaf miner=0.9". A name may hold commas too.
std::vector<ClassGoal> parse_goals(const char* flag, std::string_view text);

/// Holds a program's goals to the same limits.
void validate_goals(const char* flag, const std::vector<ClassGoal>& goals);

}  // namespace resnet
