#include "runtime/classifier_graph.h"

#include "core/dtype.h"
#include "graph/passes.h"
#include "nn/body.h"
#include "nn/network.h"

namespace resnet {

std::optional<Graph> classifier_graph(const Graph& inference) {
  if (!inference.outputs().contains(kFeaturesOutput)) return std::nullopt;
  const ValueId features = inference.outputs().at(kFeaturesOutput);
  // In mixed precision the features may be widened from a value that the classifier reads too. Narrowing them
  // again gives exactly that value.
  const Node& last = inference.producer(features);
  const bool is_widened = last.op == Op::Cast && is_half(inference.type(last.inputs[0]).dtype);
  const ValueId narrow_features = is_widened ? last.inputs[0] : features;

  Graph classifier =
      prune(rewrite(inference, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
        std::vector<Value> outputs = copy_node(inference, into, node, inputs);
        for (size_t i = 0; i < outputs.size(); ++i) {
          if (node.outputs[i] != features && node.outputs[i] != narrow_features) continue;
          outputs[i] = cast(into.input(kFeaturesInput, inference.type(features)),
                            inference.type(node.outputs[i]).dtype);
        }
        return outputs;
      }));
  if (classifier.inputs().contains(kImagesInput)) return std::nullopt;
  return classifier;
}

}  // namespace resnet
