#include "export/portable_graph.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "graph/passes.h"
#include "nn/body.h"
#include "nn/network.h"
#include "tasks/calibrated_graph.h"
#include "tasks/task.h"

namespace resnet {
namespace {

using Values = std::vector<Value>;

// Both formats have batch norm for images alone.
bool formats_have_kernel(const Graph& graph, const Node& node) {
  if (node.op == Op::BatchNormInference) return graph.type(node.inputs[0]).shape.size() == 4;
  return node.op == Op::Erf;
}

// Padded cells do not count, so the average over zeros is divided by the share of cells that are real.
Value padded_average(Value x, const WindowAttrs& w) {
  const auto pooled = [&](Value images) {
    const auto [top, bottom, left, right] = w.padding;
    return avg_pool(pad(images, {0, top, left, 0}, {0, bottom, right, 0}), {w.height, w.stride});
  };
  return pooled(x) / pooled(broadcast_to(scalar_like(x, 1), {1, w.image_height, w.image_width, 1}));
}

// Other runtimes do little with bytes and booleans but convert them.
Values computed_in_floats(const Graph& from, Graph& into, const Node& node, Values in) {
  for (size_t i = node.op == Op::Select ? 1 : 0; i < in.size(); ++i) {
    if (in[i].dtype() == DType::U8 || in[i].dtype() == DType::Bool) in[i] = cast(in[i], DType::F32);
  }
  Values out = copy_node(from, into, node, in);
  out[0] = cast(out[0], from.type(node.outputs[0]).dtype);
  return out;
}

// Ours saturates, where theirs is undefined.
Value portable_cast(Value x, DType to) {
  if (to == DType::U8 && x.dtype() != DType::Bool && x.dtype() != to)
    x = minimum(maximum(x, scalar_like(x, 0)), scalar_like(x, 255));
  return cast(x, to);
}

Values portable_node(const Graph& from, Graph& into, const Node& node, const Values& in) {
  if (const DType dtype = from.type(node.outputs[0]).dtype; is_float(dtype) && dtype != DType::F32)
    fail("the model computes in {}, which only our own file can hold; pass --format safetensors",
         name_of(dtype));
  if (node.op == Op::Quantize || node.op == Op::Dequantize || node.op == Op::QuantizedConv2d)
    return copy_node(from, into, node, in);
  if (node.op == Op::Cast) return {portable_cast(in[0], node.as<CastAttrs>().dtype)};
  if (node.op == Op::AvgPool && node.as<WindowAttrs>().padding != Padding())
    return {padded_average(in[0], node.as<WindowAttrs>())};
  return computed_in_floats(from, into, node, in);
}

void add_decisions(Graph& graph, const CheckpointInfo& model, std::span<const TaskOutput> wanted) {
  const auto output = [&](const char* name) { return graph.value(graph.outputs().at(name)); };
  std::map<std::string, Value> decisions =
      task_named(model.task).exported_outputs(output(kLogitsOutput), model);
  if (const std::optional<UnknownRule>& rule = model.calibration.unknown) {
    const Value familiarity = decisions[kFamiliarityOutput] = reshape(output(kFamiliarityOutput), {kBatch});
    decisions[kUnknownOutput] = less(familiarity, graph.scalar(rule->least_familiarity));
  }
  for (const TaskOutput& each : wanted) {
    if (decisions.contains(each.name)) graph.set_output(each.name, decisions.at(each.name));
  }
}

}  // namespace

Graph portable_graph(const CheckpointInfo& model, std::span<const TaskOutput> outputs,
                     std::span<const Op> kernels) {
  Graph graph = calibrated_graph(model);
  add_decisions(graph, model, outputs);
  graph.set_output(kNormalizedOutput,
                   graph.value(normalized_images(graph, model.preprocessing.normalization)));
  graph =
      decompose(as_single_replica(with_float_images(prune(graph))), [&](const Graph& from, const Node& node) {
        return formats_have_kernel(from, node) || std::ranges::count(kernels, node.op) > 0;
      });
  return rewrite(graph, [&](Graph& into, const Node& node, const Values& inputs) {
    return portable_node(graph, into, node, inputs);
  });
}

ShapeFormula::ShapeFormula(const Shape& shape) {
  for (const int64_t size : shape) {
    fixed.push_back(size == kBatch ? 0 : size);
    per_example.push_back(size == kBatch ? 1 : 0);
  }
}

}  // namespace resnet
