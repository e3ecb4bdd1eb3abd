// Writes the back ends' cases for other frameworks to check: `dump_cases FOLDER [--steps]`.
// NAME.safetensors holds "argument/N" and the reference's "result/N" in the order of NAME.mlir, and "value/N"
// for each value of NAME.json.
#include <fmt/core.h>

#include "backends/cases/step_cases.h"
#include "backends/reference/reference_backend.h"
#include "backends/xla/stablehlo.h"
#include "formats/safetensors.h"
#include "graph/serialize.h"
#include "io/file.h"

namespace resnet {
namespace {

TensorMap every_value(Case c) {
  for (ValueId id = 0; id < c.graph.value_count(); ++id)
    c.graph.set_output(fmt::format("value/{}", id), c.graph.value(id));
  TensorMap values = run_case(*make_reference_backend(), c).outputs;
  std::erase_if(values, [](const auto& entry) { return !entry.first.starts_with("value/"); });
  return values;
}

void dump(const std::string& stem, const Case& c, TensorMap tensors) {
  const xla::Module module = xla::lower_to_stablehlo(c.graph, {c.batch, c.replicas});
  const Outcome outcome = run_case(*make_reference_backend(c.replicas), c);
  int arguments = 0;
  int results = 0;
  for (const xla::Port& port : module.inputs)
    tensors[fmt::format("argument/{}", arguments++)] = c.inputs.at(port.name);
  for (const xla::Port& port : module.variables)
    tensors[fmt::format("argument/{}", arguments++)] = c.variables.at(port.name);
  for (const xla::Port& port : module.outputs)
    tensors[fmt::format("result/{}", results++)] = outcome.outputs.at(port.name);
  for (size_t index : module.updated) {
    tensors[fmt::format("result/{}", results++)] = outcome.variables.at(module.variables[index].name);
  }
  std::vector<TensorEntry> entries;
  for (const auto& [name, tensor] : tensors) entries.push_back({name, tensor.dtype(), tensor.shape()});
  write_safetensors(stem + ".safetensors",
                    {{"tolerance", fmt::format("{}", c.tolerance)}, {"replicas", std::to_string(c.replicas)}},
                    entries, [&](const std::string& name) { return tensors.at(name); });
  write_file(stem + ".mlir", module.text);
  write_file(stem + ".json", serialize(c.graph));
}

void dump_all(const std::string& folder, bool steps) {
  for (const NamedCase& named : operator_cases()) {
    Case c;
    named.build(c);
    dump(join_path(folder, named.name), c, every_value(c));
  }
  if (!steps) return;
  for (const StepCase& c : step_cases()) dump(join_path(folder, "step_" + c.name), first_step(c), {});
  StepCase spread = step_case("dropout");
  spread.options.replicas = 4;
  dump(join_path(folder, "step_on_four_devices"), first_step(spread), {});
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) {
  if (argc < 2) return 2;
  resnet::dump_all(argv[1], argc > 2);
}
