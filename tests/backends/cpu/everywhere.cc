#include "backends/cpu/everywhere.h"

#include <cmath>

#include "backends/cpu/simd/target.h"
#include "backends/reference/reference_backend.h"
#include "core/environment.h"

namespace resnet {

std::vector<std::string> instruction_sets_to_test() {
  if (const std::string only = environment("RESNET_CPU_ISA"); !only.empty()) return {only};
  const std::vector<std::string> sets = cpu::instruction_sets();
  return {sets.rbegin(), sets.rend()};
}

std::vector<CpuOptions> kinds_of_processor() {
  // Real threads beyond the cores are slow, so unless asked a few run the plan of many.
  const std::string asked = environment("RESNET_TEST_THREADS");
  return {{.threads = asked.empty() ? 3 : std::stoi(asked), .multiplies_bf16 = true, .planned_threads = 64},
          {.threads = 1, .multiplies_bf16 = false, .caches = {32 << 10, 256 << 10}},
          {.threads = 2, .multiplies_bf16 = true, .caches = {32 << 10, 512 << 10}},
          {.threads = 7, .multiplies_bf16 = true, .caches = {48 << 10, 2 << 20}}};
}

testing::AssertionResult matches_everywhere(const Case& c) {
  const Outcome expected = run_case(*make_reference_backend(), c);
  for (const std::string& set : instruction_sets_to_test()) {
    cpu::use_instruction_set(set);
    for (const CpuOptions& options : kinds_of_processor()) {
      const Outcome actual = run_case(*make_cpu_backend(options), c);
      testing::AssertionResult result = close_to(actual.outputs, expected.outputs, c.tolerance);
      if (result) result = close_to(actual.variables, expected.variables, c.tolerance);
      if (!result) return result << " (" << set << ", " << options.threads << " threads)";
    }
  }
  return testing::AssertionSuccess();
}

double relative_error(const Tensor& actual, const Tensor& expected) {
  double error = 0, size = 0;
  for (int64_t i = 0; i < expected.size(); ++i) {
    error += std::pow(actual.at(i) - expected.at(i), 2);
    size += std::pow(expected.at(i), 2);
  }
  return std::sqrt(error / size);
}

std::vector<std::string> kernels_of(const Case& c) {
  const auto backend = make_cpu_backend({.threads = 2, .multiplies_bf16 = true, .caches = {}});
  for (const auto& [name, value] : c.variables) backend->set_variable(name, value);
  std::vector<std::string> names;
  for (const KernelProfile& kernel : backend->compile(c.graph, c.batch)->profile(c.inputs)) {
    if (kernel.kernel != "input") names.push_back(kernel.kernel);
  }
  return names;
}

}  // namespace resnet
