#include "runtime/evidence.h"

#include <algorithm>

#include "core/error.h"
#include "graph/gradients.h"
#include "graph/quantization.h"
#include "nn/body.h"
#include "nn/network.h"

namespace resnet {
namespace {

/// The queries, keys and values of the attention layers that read the cells of `map` as their last tokens.
/// Early layers are left out, since their gradients are noisy.
std::vector<Value> late_attention_inputs(Value map) {
  constexpr size_t kLayersForEachUsed = 3;
  Graph& graph = map.graph();
  const int64_t cells = map.shape()[1] * map.shape()[2];
  std::vector<Value> inputs;
  for (const Node& node : std::span(graph.nodes()).subspan(graph.producer_index(map.id()))) {
    if (node.op != Op::Attention) continue;
    const Shape& shape = graph.type(node.inputs[0]).shape;
    if (shape.size() == 4 && shape[2] >= cells) inputs.push_back(graph.value(node.inputs[0]));
  }
  const size_t used = (inputs.size() + kLayersForEachUsed - 1) / kLayersForEachUsed;
  return {inputs.end() - static_cast<int64_t>(used), inputs.end()};
}

/// The part of [batch, 1, tokens, 3 * width] that is the patches' values, laid out like `map`.
Value values_of_patches(Value qkv, const Shape& map) {
  const int64_t cells = map[1] * map[2];
  const int64_t width = qkv.shape()[3] / 3;
  const Value values = slice(qkv, {0, 0, qkv.shape()[2] - cells, 2 * width}, {kBatch, 1, cells, width});
  return reshape(values, {kBatch, map[1], map[2], width});
}

}  // namespace

Graph evidence_graph(const Graph& inference) {
  if (inference.outputs().contains(kDistancesOutput)) {
    Graph graph = inference;
    graph.set_output(kEvidenceOutput, graph.value(graph.outputs().at(kDistancesOutput)));
    return only_output(graph, kEvidenceOutput);
  }
  Graph graph = without_rounding(only_output(inference, kLogitsOutput));
  const Value map = last_feature_map(graph);
  if (!map) fail("the model has no map of rows and columns, so it has no heat maps");
  std::vector<Value> layers = late_attention_inputs(map);
  const bool attends = !layers.empty();
  if (!attends) layers = {map};

  const Value logits = graph.value(graph.outputs().at(kLogitsOutput));
  const Value explained = one_hot(graph.input(kExplainedInput, {DType::I32, {kBatch}}), logits.shape()[1]);
  const std::vector<Value> slopes = gradients(reduce_sum(logits * explained), layers);
  Value evidence;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Value products = layers[i] * slopes[i];
    const Value share = reduce_sum(attends ? values_of_patches(products, map.shape()) : products, {3});
    evidence = evidence ? evidence + share : share;
  }
  graph.set_output(kEvidenceOutput, evidence);
  return only_output(graph, kEvidenceOutput);
}

}  // namespace resnet
