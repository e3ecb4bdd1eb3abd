#include "quantize/layers.h"

#include <fmt/core.h>

#include <map>

#include "core/shape.h"
#include "graph/quantization.h"
#include "nn/body.h"

namespace resnet {

std::vector<QuantizableLayer> quantizable_layers(const Graph& inference) {
  constexpr int64_t kMostTaps = 32 * 32;  // their moments grow with the square
  const std::vector<bool> depends_on_images = needs_body(inference, /*features=*/-1);
  std::vector<QuantizableLayer> layers;
  std::map<std::string, int> uses_of_name;
  for (const Node& node : inference.nodes()) {
    if (node.op != Op::Conv2d) continue;
    const Type& input = inference.type(node.inputs[0]);
    QuantizableLayer layer = {.name = node.scope.empty() ? "layer" : node.scope,
                              .input = node.inputs[0],
                              .kernel = node.inputs[1],
                              .result = node.outputs[0],
                              .window = node.as<WindowAttrs>(),
                              .channels = input.shape[3],
                              .filters = inference.type(node.outputs[0]).shape[3]};
    const bool is_ordinary =
        input.dtype == DType::F32 && input.shape[0] == kBatch && !depends_on_images[layer.kernel];
    const bool gains = layer.window.groups == 1 && layer.pixels() > 1 && layer.filters > 1;
    const bool fits = layer.taps() <= kMostTaps && layer.depth() <= kMostQuantizedDepth;
    if (!is_ordinary || !gains || !fits) continue;
    if (const int uses = ++uses_of_name[layer.name]; uses > 1) layer.name += fmt::format("/use{}", uses);
    layers.push_back(std::move(layer));
  }
  return layers;
}

}  // namespace resnet
