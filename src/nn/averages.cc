#include "nn/averages.h"

#include <algorithm>

#include "graph/passes.h"

namespace resnet {
namespace {

// No model's variable has a name that begins with a slash.
const std::string kAveragePrefix = "/average/";

}  // namespace

double average_rate(double decay, int64_t step) {
  return 1 - std::min(decay, static_cast<double>(1 + step) / static_cast<double>(10 + step));
}

std::vector<Update> average_updates(Graph& graph, const std::vector<Update>& updates) {
  const Value rate = graph.input(kAverageRateInput, {DType::F32, {}});
  std::vector<Update> added;
  for (const auto& [value, next] : updates) {
    const Variable variable = graph.variable_named(graph.producer(value.id()).as<LeafAttrs>().name);
    if (variable.role == Role::State) continue;
    const Value average =
        graph.variable({.name = kAveragePrefix + variable.name, .type = variable.type, .role = Role::State});
    added.push_back({average, average + rate * (next - average)});
  }
  return added;
}

std::string live_name(const std::string& variable) { return "/live/" + variable; }

Averages::Averages(const std::vector<Variable>& variables) {
  for (const Variable& variable : variables) {
    if (variable.name.starts_with(kAveragePrefix))
      averaged_.insert(variable.name.substr(kAveragePrefix.size()));
  }
}

std::string Averages::model_name(const std::string& variable) const {
  return averaged_.contains(variable) ? kAveragePrefix + variable : variable;
}

std::string Averages::stored_name(const std::string& on_device) const {
  if (on_device.starts_with(kAveragePrefix)) return on_device.substr(kAveragePrefix.size());
  return averaged_.contains(on_device) ? live_name(on_device) : on_device;
}

Graph Averages::model_graph(const Graph& inference) const {
  return rewrite(inference, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    if (node.op != Op::Variable) return copy_node(inference, into, node, inputs);
    Variable variable = inference.variable_named(node.as<LeafAttrs>().name);
    variable.name = model_name(variable.name);
    return std::vector{into.variable(variable)};
  });
}

}  // namespace resnet
