#include "graph/passes.h"

#include <algorithm>

#include "core/error.h"
#include "graph/operator.h"

namespace resnet {
namespace {

std::vector<bool> needed_nodes(const Graph& graph) {
  std::vector<bool> needed(graph.nodes().size());
  for (const auto& [name, id] : graph.outputs()) needed[graph.producer_index(id)] = true;
  for (const auto& [name, id] : graph.updates()) {
    needed[graph.producer_index(id)] = true;
    needed[graph.producer_index(graph.variable_id(name))] = true;
  }
  for (size_t index = needed.size(); index-- > 0;) {
    if (!needed[index]) continue;
    for (ValueId input : graph.nodes()[index].inputs) needed[graph.producer_index(input)] = true;
  }
  return needed;
}

void verify_node(const Graph& graph, int index) {
  const Node& node = graph.nodes()[index];
  std::vector<Type> inputs;
  for (ValueId id : node.inputs) {
    if (id < 0 || id >= graph.value_count() || graph.producer_index(id) >= index) {
      fail("value {} is used before it is computed", id);
    }
    inputs.push_back(graph.type(id));
  }
  const std::vector<Type> outputs = infer_types(node.op, inputs, node.attrs);
  const auto recorded_type = [&](ValueId id) { return graph.type(id); };
  if (!std::ranges::equal(outputs, node.outputs, {}, {}, recorded_type)) fail("its recorded types are wrong");
  if (node.op == Op::Variable && graph.variable_id(node.as<LeafAttrs>().name) != node.outputs[0]) {
    fail("the variable '{}' is declared twice", node.as<LeafAttrs>().name);
  }
}

}  // namespace

Graph rewrite(const Graph& graph, const NodeRewriter& rewriter) {
  const std::vector<bool> needed = needed_nodes(graph);
  Graph result;
  std::vector<Value> mapped(graph.value_count());
  for (size_t index = 0; index < needed.size(); ++index) {
    if (!needed[index]) continue;
    const Node& node = graph.nodes()[index];
    std::vector<Value> inputs;
    inputs.reserve(node.inputs.size());
    for (ValueId id : node.inputs) inputs.push_back(mapped[id]);
    const std::vector<Value> outputs = rewriter(result, node, inputs);
    for (size_t i = 0; i < node.outputs.size(); ++i) mapped[node.outputs[i]] = outputs.at(i);
  }
  for (const auto& [name, id] : graph.outputs()) result.set_output(name, mapped[id]);
  for (const auto& [name, id] : graph.updates()) {
    result.set_update(result.variable(graph.variable_named(name)), mapped[id]);
  }
  return result;
}

std::vector<Value> copy_node(const Graph& from, Graph& into, const Node& node,
                             const std::vector<Value>& inputs) {
  if (node.op == Op::Input) return {into.input(node.as<LeafAttrs>().name, node.as<LeafAttrs>().type)};
  if (node.op == Op::Variable) return {into.variable(from.variable_named(node.as<LeafAttrs>().name))};
  std::vector<Value> outputs = {into.add(node.op, inputs, node.attrs, node.scope)};
  for (int i = 1; i < std::ssize(node.outputs); ++i) outputs.push_back(sibling(outputs[0], i));
  return outputs;
}

Graph prune(const Graph& graph) {
  return rewrite(graph, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    return copy_node(graph, into, node, inputs);
  });
}

Graph bind_batch(const Graph& graph, int64_t batch) {
  if (batch < 1) fail("a batch needs at least one example, not {}", batch);
  const auto bind_shape = [&]<class Field>(const char* /*name*/, Field& field, const auto&... /*if_absent*/) {
    if constexpr (std::is_same_v<Field, Shape>) std::ranges::replace(field, kBatch, batch);
  };
  return rewrite(graph, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    if (node.op == Op::BatchSize) return std::vector{into.scalar(static_cast<double>(batch))};
    Node bound = node;
    for_each_field(bound.attrs, bind_shape);
    return copy_node(graph, into, bound, inputs);
  });
}

Graph decompose(const Graph& graph, const HasKernel& has_kernel) {
  constexpr int kDeepestNesting = 16;
  Graph result = graph;
  Op last_decomposed = {};
  for (int depth = 0; depth < kDeepestNesting; ++depth) {
    bool changed = false;
    result = rewrite(result, [&](Graph& into, const Node& node, const Values& inputs) {
      const bool stays = operator_of(node.op).decomposition == nullptr || has_kernel(result, node);
      if (stays) return copy_node(result, into, node, inputs);
      changed = true;
      last_decomposed = node.op;
      return add_decomposition(node, inputs);
    });
    if (!changed) return result;
  }
  fail("the decomposition of {} leads back to itself; write it in simpler operators",
       name_of(last_decomposed));
}

Graph decompose(const Graph& graph, std::span<const Op> kernels) {
  return decompose(graph,
                   [&](const Graph&, const Node& node) { return std::ranges::count(kernels, node.op) > 0; });
}

Graph as_single_replica(const Graph& graph) {
  return rewrite(graph, [&](Graph& into, const Node& node, const Values& inputs) {
    return node.op == Op::AllReduce ? inputs : copy_node(graph, into, node, inputs);
  });
}

void verify(const Graph& graph) {
  for (int index = 0; index < std::ssize(graph.nodes()); ++index) {
    try {
      verify_node(graph, index);
    } catch (const Error& error) {
      const Node& node = graph.nodes()[index];
      fail("node {} ({} in '{}'): {}", index, name_of(node.op), node.scope, error.what());
    }
  }
  for (const auto& [name, id] : graph.updates()) {
    const Variable& variable = graph.variable_named(name);
    if (graph.type(id) != variable.type) fail("the update of '{}' has the wrong type", name);
    if (variable.frozen) fail("variable '{}' is frozen, yet the graph updates it", name);
  }
}

}  // namespace resnet
