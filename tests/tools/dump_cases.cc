// Writes the back ends' cases for another XLA to run: `dump_cases FOLDER`.
// NAME.safetensors holds "argument/N" and the reference's "result/N" in the order of NAME.mlir. Its metadata
// says of each whether it is split over the replicas or whole, and its name in the graph.
#include <fmt/core.h>

#include "backends/cases/step_cases.h"
#include "backends/reference/reference_backend.h"
#include "backends/xla/stablehlo.h"
#include "formats/safetensors.h"
#include "io/file.h"

namespace resnet {
namespace {

void dump(const std::string& stem, const Case& c) {
  const xla::Module module = xla::lower_to_stablehlo(c.graph, {c.batch, c.replicas});
  const Outcome outcome = run_case(*make_reference_backend(c.replicas), c);
  TensorMap tensors;
  std::map<std::string, std::string> facts = {{"tolerance", fmt::format("{}", c.tolerance)},
                                              {"replicas", std::to_string(c.replicas)}};
  std::map<std::string, int> counts;
  const auto add = [&](const std::string& kind, const xla::Port& port, const TensorMap& values) {
    const std::string name = fmt::format("{}/{}", kind, counts[kind]++);
    tensors[name] = values.at(port.name);
    facts[name] = (port.split ? "split " : "whole ") + port.name;
  };
  for (const xla::Port& port : module.inputs) add("argument", port, c.inputs);
  for (const xla::Port& port : module.variables) add("argument", port, c.variables);
  for (const xla::Port& port : module.outputs) add("result", port, outcome.outputs);
  for (const size_t index : module.updated) add("result", module.variables[index], outcome.variables);
  std::vector<TensorEntry> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.dtype(), tensor.shape()});
  write_safetensors(stem + ".safetensors", facts, entries,
                    [&](const std::string& name) { return tensors.at(name); });
  write_file(stem + ".mlir", module.text);
}

void dump_all(const std::string& folder) {
  for (const NamedCase& named : operator_cases()) {
    Case c;
    named.build(c);
    dump(join_path(folder, named.name), c);
  }
  for (const StepCase& c : step_cases()) dump(join_path(folder, "step_" + c.name), first_step(c));
  StepCase spread = step_case("dropout");
  spread.options.replicas = 4;
  dump(join_path(folder, "step_on_four_devices"), first_step(spread));
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  resnet::dump_all(argv[1]);
}
