#pragma once

#include "backends/cases/case.h"

namespace resnet {

/// Checks the case against the reference on every instruction set that this machine runs, with one thread and
/// with more threads than most cases have work for.
testing::AssertionResult matches_everywhere(const Case& c);

/// The names of the kernels that one run of the case takes.
std::vector<std::string> kernels_of(const Case& c);

}  // namespace resnet
