#include "quantize/quantized_model.h"

#include <algorithm>
#include <map>

#include "graph/operator.h"
#include "graph/passes.h"
#include "graph/quantization.h"

namespace resnet {
namespace {

class LayerReplacer {
 public:
  LayerReplacer(const Graph& graph, std::span<const QuantizedLayer> layers, TensorMap& tensors)
      : graph_(graph), layers_(layers), tensors_(tensors) {}

  Values rewrite_node(Graph& into, const Node& node, Values inputs) {
    if (const QuantizedLayer* layer = find(&QuantizedLayer::result, node.outputs[0])) {
      const Activation& x = activations_.at(layer->input);
      const Value kernel = stored(into, *layer, "int8_kernel", layer->weights.kernel, Role::Kernel);
      const Value scale = stored(into, *layer, "int8_filter_scale", layer->weights.filter_scale);
      return {quantized_conv2d(x.levels, x.zero_point, kernel, scale, layer->window)};
    }
    for (size_t i = 0; i < inputs.size(); ++i) {
      if (!reads_levels(node, node.inputs[i])) continue;
      const Activation& x = activations_.at(node.inputs[i]);
      inputs[i] = dequantize(x.levels, x.scale, x.zero_point);
    }
    const Values outputs = copy_node(graph_, into, node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const QuantizedLayer* reader = find(&QuantizedLayer::input, node.outputs[i]);
      if (reader == nullptr) continue;
      const Value scale = stored(into, *reader, "int8_input_scale", reader->input_levels.scale);
      const Value zero_point =
          stored(into, *reader, "int8_input_zero_point", reader->input_levels.zero_point);
      activations_[node.outputs[i]] = {quantize(outputs[i], scale, zero_point), scale, zero_point};
    }
    return outputs;
  }

 private:
  struct Activation {
    Value levels, scale, zero_point;
  };

  const QuantizedLayer* find(ValueId QuantizedLayer::* member, ValueId id) const {
    const auto found = std::ranges::find(layers_, id, member);
    return found == layers_.end() ? nullptr : &*found;
  }

  // A ResNet's shortcut reads the levels that the block's first layer does, so that no floats are stored.
  // Other shortcuts run through the whole network unchanged, and would gather each block's rounding.
  bool reads_levels(const Node& node, ValueId input) const {
    const Op source = graph_.producer(input).op;
    if (node.op != Op::Add || !activations_.contains(input) || (source != Op::Relu && source != Op::MaxPool))
      return false;
    return std::ranges::all_of(graph_.nodes(), [&](const Node& other) {
      const bool reads_it = std::ranges::count(other.inputs, input) > 0;
      return !reads_it || other.op == Op::Add || find(&QuantizedLayer::result, other.outputs[0]) != nullptr;
    });
  }

  Value stored(Graph& into, const QuantizedLayer& layer, const char* part, const Tensor& tensor,
               Role role = Role::Statistic) {
    const std::string name = layer.name + "/" + part;
    tensors_[name] = tensor;
    return into.variable({.name = name, .type = {tensor.dtype(), tensor.shape()}, .role = role});
  }

  const Graph& graph_;
  std::span<const QuantizedLayer> layers_;
  TensorMap& tensors_;
  std::map<ValueId, Activation> activations_;  // by the float value
};

}  // namespace

Checkpoint with_quantized_layers(const Checkpoint& model, std::span<const QuantizedLayer> layers) {
  TensorMap tensors = model.tensors;
  LayerReplacer replacer(model.inference, layers, tensors);
  Checkpoint quantized = model;
  quantized.inference =
      prune(rewrite(model.inference, [&](Graph& into, const Node& node, const Values& inputs) {
        return replacer.rewrite_node(into, node, inputs);
      }));
  quantized.tensors.clear();
  for (const Variable& variable : quantized.inference.variables())
    quantized.tensors[variable.name] = tensors.at(variable.name);
  return quantized;
}

}  // namespace resnet
