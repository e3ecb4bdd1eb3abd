#include "nn/network.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/shape.h"

namespace resnet {
namespace {

Value per_channel(Value images, const std::vector<double>& values) {
  if (values.size() == 1) return scalar_like(images, values[0]);
  const int64_t channels = images.shape().back();
  if (std::ssize(values) != channels) {
    fail("the normalisation is for {} channels, but the images have {}", values.size(), channels);
  }
  return images.graph().constant(Tensor(DType::F32, {channels}, values));
}

Value standardize(Value images) {
  const Shape shape = images.shape();
  const auto count = static_cast<double>(shape.at(1) * shape.at(2) * shape.at(3));
  const Value centred = images - reduce_mean(images, {1, 2, 3}, true);
  const Value deviation = sqrt(reduce_mean(centred * centred, {1, 2, 3}, true));
  return centred / maximum(deviation, scalar_like(images, 1 / std::sqrt(count)));
}

Value normalize(Value images, const Normalization& normalization) {
  const Value x = cast(images, DType::F32);
  if (normalization.per_image) return standardize(x);
  if (normalization.mean.empty()) return x;
  return (x - per_channel(x, normalization.mean)) / per_channel(x, normalization.deviation);
}

}  // namespace

Type images_type(const Preprocessing& preprocessing) {
  const ImageShape shape = preprocessing.shape();
  return {preprocessing.dtype(), {kBatch, shape.height, shape.width, shape.channels}};
}

ModelOutputs trace_network(const Network& network, Trace& trace) {
  const Value images = normalize(trace.graph.input(kImagesInput, network.images), network.normalization);
  const ModelOutputs outputs = network.function(Scope(trace), images, network.context);
  // Pretrained weights may have no classifier.
  const bool gives_features = network.context.classes == 0 && outputs.features;
  const Shape expected = gives_features ? outputs.features.shape() : Shape{kBatch, network.context.classes};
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
  if (outputs.penalty && Type{outputs.penalty.dtype(), outputs.penalty.shape()} != Type{DType::F32, {}})
    fail("the model function's penalty must be a float32 scalar; take its reduce_mean");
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

// Every inference graph begins with the same nodes as this one.
ValueId normalized_images(const Graph& inference, const Normalization& normalization) {
  Graph start;
  const Value images = normalize(
      start.input(kImagesInput, inference.type(inference.inputs().at(kImagesInput))), normalization);
  const auto same = [](const Node& a, const Node& b) { return a.op == b.op && a.inputs == b.inputs; };
  if (std::ranges::mismatch(start.nodes(), inference.nodes(), same).in1 != start.nodes().end())
    fail("the model's graph does not begin with its normalisation");
  return images.id();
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
