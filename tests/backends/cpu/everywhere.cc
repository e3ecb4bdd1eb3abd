#include "backends/cpu/everywhere.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/simd/target.h"
#include "backends/reference/reference_backend.h"

namespace resnet {

testing::AssertionResult matches_everywhere(const Case& c) {
  const Outcome expected = run_case(*make_reference_backend(), c);
  const std::vector<std::string> sets = cpu::instruction_sets();
  // The best comes last, and so stays chosen.
  for (auto set = sets.rbegin(); set != sets.rend(); ++set) {
    cpu::use_instruction_set(*set);
    for (int threads : {1, 2, 7}) {
      const Outcome actual = run_case(*make_cpu_backend({.threads = threads}), c);
      testing::AssertionResult result = close_to(actual.outputs, expected.outputs, c.tolerance);
      if (result) result = close_to(actual.variables, expected.variables, c.tolerance);
      if (!result) return result << " (" << *set << ", " << threads << " threads)";
    }
  }
  return testing::AssertionSuccess();
}

std::vector<std::string> kernels_of(const Case& c) {
  const auto backend = make_cpu_backend({.threads = 2});
  for (const auto& [name, value] : c.variables) backend->set_variable(name, value);
  std::vector<std::string> names;
  for (const KernelProfile& kernel : backend->compile(c.graph, c.batch)->profile(c.inputs))
    names.push_back(kernel.kernel);
  return names;
}

}  // namespace resnet
