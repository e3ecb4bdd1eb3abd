#include "nn/network.h"

#include "core/error.h"
#include "core/shape.h"

namespace resnet {

ModelOutputs trace_network(const Network& network, Trace& trace) {
  const Value images = normalize(trace.graph.input(kImagesInput, network.images), network.normalization);
  const ModelOutputs outputs = network.function(Scope(trace), images, network.context);
  const Shape expected = {kBatch, network.context.classes};
  if (!outputs.logits || outputs.logits.shape() != expected || outputs.logits.dtype() != DType::F32) {
    fail(
        "the model function must return float32 logits of shape {}, not {}; size its last layer by "
        "context.classes",
        to_string(expected),
        outputs.logits ? to_string(Type{outputs.logits.dtype(), outputs.logits.shape()}) : "none");
  }
  if (outputs.features && (outputs.features.shape().size() != 2 || outputs.features.shape()[0] != kBatch)) {
    fail("the model function's features must be [batch, width], not {}; flatten them",
         to_string(outputs.features.shape()));
  }
  return outputs;
}

Graph inference_graph(const Network& network) {
  Graph graph;
  Trace trace = {.graph = graph};
  const ModelOutputs outputs = trace_network(network, trace);
  if (graph.inputs().contains(kRandomKeyInput)) {
    fail("the model function draws random numbers for inference; draw them only if scope.training()");
  }
  graph.set_output(kLogitsOutput, outputs.logits);
  if (outputs.features) graph.set_output(kFeaturesOutput, outputs.features);
  return graph;
}

int64_t parameter_count(const Graph& graph) {
  int64_t count = 0;
  for (const Variable& variable : graph.variables()) {
    if (variable.role == Role::Statistic || variable.role == Role::State) continue;
    count += element_count(variable.type.shape);
  }
  return count;
}

}  // namespace resnet
