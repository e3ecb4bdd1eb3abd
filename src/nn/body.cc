#include "nn/body.h"

#include <algorithm>

#include "core/error.h"
#include "core/shape.h"
#include "graph/passes.h"
#include "nn/network.h"
#include "resnet/ops.h"

namespace resnet {
namespace {

Value fed_as_rows(Graph& graph, const Type& type) {
  if (type.shape.size() == 2) return graph.input(kFeaturesInput, type);
  const int64_t width = element_count({type.shape.begin() + 1, type.shape.end()});
  return reshape(graph.input(kFeaturesInput, {type.dtype, {kBatch, width}}), type.shape);
}

}  // namespace

Graph without_outputs(const Graph& graph) {
  Graph copy;
  for (const Node& node : graph.nodes()) {
    std::vector<Value> inputs;
    inputs.reserve(node.inputs.size());
    for (ValueId id : node.inputs) inputs.push_back(copy.value(id));
    copy_node(graph, copy, node, inputs);
  }
  return copy;
}

Graph only_output(const Graph& graph, const std::string& output) {
  Graph copy = without_outputs(graph);
  copy.set_output(output, copy.value(graph.outputs().at(output)));
  return prune(copy);
}

Graph with_float_images(const Graph& inference) {
  return rewrite(inference, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    if (node.op != Op::Input) return copy_node(inference, into, node, inputs);
    return std::vector{into.input(kImagesInput, {DType::F32, node.as<LeafAttrs>().type.shape})};
  });
}

int64_t feature_width(const Graph& graph) {
  return graph.type(graph.outputs().at(kFeaturesOutput)).shape.at(1);
}

std::set<std::string> body_variables(const Graph& inference) {
  if (!inference.outputs().contains(kFeaturesOutput)) {
    fail("the model does not say where its classifier begins; return its features beside its logits");
  }
  const Graph body = only_output(inference, kFeaturesOutput);
  std::set<std::string> names;
  for (const Variable& variable : body.variables()) names.insert(variable.name);
  return names;
}

bool is_feature_map(const Type& type) {
  return type.dtype == DType::F32 && type.shape.size() == 4 && type.shape[0] == kBatch && type.shape[1] > 1;
}

Value last_feature_map(Graph& graph) {
  for (ValueId id = graph.value_count(); id-- > 0;) {
    if (is_feature_map(graph.type(id))) return graph.value(id);
  }
  return {};
}

std::vector<bool> needs_body(const Graph& graph, ValueId features) {
  std::vector<bool> needs(graph.value_count());
  needs[graph.inputs().at(kImagesInput)] = true;
  for (const Node& node : graph.nodes()) {
    if (std::ranges::none_of(node.inputs, [&](ValueId input) { return needs[input]; })) continue;
    for (const ValueId output : node.outputs) needs[output] = output != features;
  }
  return needs;
}

ValueId last_frozen_value(const Graph& graph, ValueId logits) {
  const ValueId images = graph.inputs().at(kImagesInput);
  const auto varies = [&](const Node& node) {
    if (node.op == Op::Variable) return graph.variable_named(node.as<LeafAttrs>().name).trainable();
    return node.op == Op::Input && node.outputs[0] != images;
  };
  for (auto node = std::ranges::find_if(graph.nodes(), varies); node != graph.nodes().begin();) {
    const ValueId value = (--node)->outputs[0];
    if (!needs_body(graph, value)[logits]) return value;
  }
  return images;
}

Graph without_body(const Graph& graph, ValueId features) {
  Graph rest = prune(rewrite(graph, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    std::vector<Value> outputs = copy_node(graph, into, node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (node.outputs[i] == features) outputs[i] = fed_as_rows(into, graph.type(features));
    }
    return outputs;
  }));
  if (rest.inputs().contains(kImagesInput)) {
    fail(
        "the model's logits, or a penalty on its classifier, depend on more than its features, so the "
        "classifier cannot train alone");
  }
  return rest;
}

}  // namespace resnet
