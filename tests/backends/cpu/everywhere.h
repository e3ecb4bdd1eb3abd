#pragma once

#include "backends/cases/case.h"
#include "backends/cpu/cpu_backend.h"

namespace resnet {

/// Those that this machine runs, or only the one that RESNET_CPU_ISA names. The best comes last, and so stays
/// chosen.
std::vector<std::string> instruction_sets_to_test();

/// From one thread to more than most cases have work for, with small and large caches, and with and without
/// products in bfloat16.
std::vector<CpuOptions> kinds_of_processor();

/// Checks the case against the reference for each of those, on every instruction set that this machine runs.
testing::AssertionResult matches_everywhere(const Case& c);

/// In the L2 norm.
double relative_error(const Tensor& actual, const Tensor& expected);

/// The names of the kernels that one run of the case takes, once its inputs are in.
std::vector<std::string> kernels_of(const Case& c);

}  // namespace resnet
