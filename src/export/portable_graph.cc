#include "export/portable_graph.h"

#include <cmath>
#include <numeric>

#include "core/dtype.h"
#include "core/error.h"
#include "graph/passes.h"
#include "nn/body.h"
#include "nn/network.h"

namespace resnet {
namespace {

using Values = std::vector<Value>;

Value normalized(Value x, Value gamma, Value beta, Value mean, Value variance, double epsilon) {
  return (x - mean) * (gamma / sqrt(variance + epsilon)) + beta;
}

Values normalized_by_batch(const Values& in, double epsilon) {
  std::vector<int> axes(in[0].shape().size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  const Value mean = reduce_mean(in[0], axes);
  const Value variance = reduce_mean((in[0] - mean) * (in[0] - mean), axes);
  return {normalized(in[0], in[1], in[2], mean, variance, epsilon), mean, variance};
}

Value cross_entropy(Value logits, Value targets) {
  const Value shifted = logits - reduce_max(logits, {1}, true);
  return reduce_sum(targets * (log(reduce_sum(exp(shifted), {1}, true)) - shifted), {1});
}

Value marked(Value indices, int64_t depth) {
  std::vector<double> all(depth);
  std::iota(all.begin(), all.end(), 0);
  Shape column = indices.shape();
  column.push_back(1);
  return cast(equal(reshape(indices, column), indices.graph().constant(Tensor(DType::I32, {depth}, all))),
              DType::F32);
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
  switch (node.op) {
    case Op::StopGradient:
    case Op::AllReduce: return in;
    case Op::Rsqrt: return {1 / sqrt(in[0])};
    case Op::IsFinite: return {equal(in[0] - in[0], scalar_like(in[0], 0))};
    case Op::Cast: return {portable_cast(in[0], node.as<CastAttrs>().dtype)};
    case Op::OneHot: return {marked(in[0], node.as<CountAttrs>().count)};
    case Op::SoftmaxCrossEntropy: return {cross_entropy(in[0], in[1])};
    case Op::BatchNormTraining: return normalized_by_batch(in, node.as<NormAttrs>().epsilon);
    case Op::BatchNormInference:
      if (in[0].shape().size() == 4) break;
      return {normalized(in[0], in[1], in[2], in[3], in[4], node.as<NormAttrs>().epsilon)};
    case Op::AvgPool:
      if (node.as<WindowAttrs>().padding == Padding()) break;
      return {padded_average(in[0], node.as<WindowAttrs>())};
    default: break;
  }
  return computed_in_floats(from, into, node, in);
}

}  // namespace

Graph portable_graph(const CheckpointInfo& model) {
  Graph graph = model.inference;
  graph.set_output(kNormalizedOutput,
                   graph.value(normalized_images(graph, model.preprocessing.normalization)));
  graph = with_float_images(graph);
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
