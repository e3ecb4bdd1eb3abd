#include "tasks/calibrated_graph.h"

#include "graph/mixed_precision.h"
#include "nn/network.h"

namespace resnet {
namespace {

Value familiarity(Value features, const UnknownRule& rule) {
  constexpr double kLeastLength = 1e-12;
  const Value length = sqrt(reduce_sum(features * features, {1}, true));
  const Value directions = features / maximum(length, scalar_like(length, kLeastLength));
  const Value cosines =
      matmul(directions, features.graph().constant(rule.references), false, /*transpose_b=*/true);
  return reduce_mean(top_k(cosines, rule.neighbours).values, {1}, true);
}

}  // namespace

Graph calibrated_graph(const CheckpointInfo& model, DType dtype) {
  const Calibration& calibration = model.calibration;
  Graph graph = dtype == DType::F32 ? model.inference : with_mixed_precision(model.inference, dtype);
  const auto output = [&](const char* name) { return graph.value(graph.outputs().at(name)); };
  if (calibration.temperature != 1)
    graph.set_output(kLogitsOutput, output(kLogitsOutput) / calibration.temperature);
  if (calibration.unknown)
    graph.set_output(kFamiliarityOutput, familiarity(output(kFeaturesOutput), *calibration.unknown));
  return graph;
}

}  // namespace resnet
