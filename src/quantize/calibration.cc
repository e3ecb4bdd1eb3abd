#include "quantize/calibration.h"

#include "core/error.h"
#include "core/shape.h"
#include "graph/passes.h"
#include "nn/network.h"
#include "tasks/task.h"

namespace resnet {
namespace {

// A program that also gives one value of each layer, under the layer's name.
std::unique_ptr<Program> compile_showing(Graph graph, const std::vector<QuantizableLayer>& layers,
                                         ValueId QuantizableLayer::* shown, Backend& backend) {
  for (const QuantizableLayer& layer : layers) graph.set_output("/" + layer.name, graph.value(layer.*shown));
  return backend.compile(as_single_replica(graph), 1);
}

const Tensor& shown_for(const TensorMap& outputs, const QuantizableLayer& layer) {
  const Tensor& tensor = outputs.at("/" + layer.name);
  if (!all_finite(tensor.values<float>()))
    fail("the model's values in '{}' are not finite; use other weights", layer.name);
  return tensor;
}

}  // namespace

std::vector<QuantizedLayer> calibrate_layers(const Graph& inference,
                                             const std::vector<QuantizableLayer>& layers, Backend& backend,
                                             Images images, const OnProgress& on_progress, LevelForm form) {
  constexpr int64_t kPatches = 2048;  // of each layer
  const int64_t patches_per_image = ceil_div(kPatches, std::ssize(images));
  ThreadPool pool;
  std::vector<ChannelRanges> ranges;
  std::vector<PatchMoments> moments;
  for (const QuantizableLayer& layer : layers) {
    ranges.emplace_back(layer.channels);
    moments.emplace_back(layer);
  }

  const std::unique_ptr<Program> program =
      compile_showing(inference, layers, &QuantizableLayer::input, backend);
  for (int64_t done = 0; const Tensor& image : images) {
    const TensorMap outputs = program->run({{kImagesInput, image}});
    for (size_t i = 0; i < layers.size(); ++i) {
      const Tensor& input = shown_for(outputs, layers[i]);
      ranges[i].add(input);
      moments[i].add(input, patches_per_image, pool);
    }
    on_progress("Calibrating", ++done, std::ssize(images));
  }

  // A kernel may be computed from several variables.
  const TensorMap kernels = compile_showing(inference, layers, &QuantizableLayer::kernel, backend)
                                ->run({{kImagesInput, images[0]}});
  std::vector<QuantizedLayer> quantized;
  for (size_t i = 0; i < layers.size(); ++i) {
    const Levels levels = ranges[i].levels(form);
    quantized.push_back({layers[i], levels,
                         quantize_weights(layers[i], shown_for(kernels, layers[i]), levels.scale,
                                          std::move(moments[i]).finish(pool), pool)});
  }
  return quantized;
}

}  // namespace resnet
