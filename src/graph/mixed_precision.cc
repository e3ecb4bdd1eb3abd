#include "graph/mixed_precision.h"

#include <algorithm>

#include "core/dtype.h"
#include "core/error.h"
#include "core/shape.h"
#include "graph/operator.h"
#include "graph/passes.h"

namespace resnet {
namespace {

// Every value of the new graph stands for the old one in the old type. A half-precision result is followed by
// a cast to float32, which later half-precision operators reach past and pruning removes if none else needs
// it.
class Narrower {
 public:
  Narrower(const Graph& from, DType half) : from_(from), half_(half) {}

  std::vector<Value> rewrite_node(Graph& into, const Node& node, std::vector<Value> inputs) {
    if (from_.type(node.outputs[0]).dtype != DType::F32 || !runs_in_half(node, inputs)) {
      return copy_node(from_, into, node, inputs);
    }
    const size_t half_inputs = std::min(inputs.size(), operator_of(node.op).half_inputs);
    for (size_t i = 0; i < half_inputs; ++i) inputs[i] = narrowed(inputs[i]);
    std::vector<Value> outputs = copy_node(from_, into, node, inputs);
    const Value narrow = outputs[0];
    outputs[0] = cast(narrow, DType::F32);
    // What follows a matrix product is small, and often the logits.
    if (node.op != Op::MatMul && has_batch(narrow.shape())) half_results_[outputs[0].id()] = narrow;
    return outputs;
  }

 private:
  bool runs_in_half(const Node& node, const std::vector<Value>& inputs) const {
    const auto is_activation = [](Value x) { return x.dtype() == DType::F32 && has_batch(x.shape()); };
    const auto came_as_half = [&](Value x) { return half_results_.contains(x.id()); };
    if (is_fixed_filter(node)) return false;
    switch (operator_of(node.op).precision) {
      case Precision::Half: return std::ranges::any_of(inputs, is_activation);
      case Precision::LikeForward: return came_as_half(inputs[1]);
      case Precision::LikeActivations:
        return std::ranges::any_of(inputs, came_as_half) &&
               std::ranges::all_of(inputs, [&](Value x) { return came_as_half(x) || !is_activation(x); });
      case Precision::Float32:
      case Precision::Unstated: break;
    }
    return false;
  }

  // Such as a whitening, whose result is a small difference of large terms. Training cannot make up for its
  // rounding, and evaluation would not share it.
  bool is_fixed_filter(const Node& node) const {
    if (node.op != Op::Conv2d) return false;
    const Node& kernel = from_.producer(node.inputs[1]);
    return kernel.op == Op::Variable &&
           from_.variable_named(kernel.as<LeafAttrs>().name).role == Role::Statistic;
  }

  Value narrowed(Value x) {
    if (x.dtype() != DType::F32) return x;
    if (half_results_.contains(x.id())) return half_results_[x.id()];
    if (!casts_.contains(x.id())) casts_[x.id()] = cast(x, half_);
    return casts_[x.id()];
  }

  const Graph& from_;
  DType half_;
  std::map<ValueId, Value> half_results_, casts_;  // both by the float32 value
};

}  // namespace

Graph with_mixed_precision(const Graph& graph, DType half) {
  if (half == DType::F32) return prune(graph);
  if (!is_half(half)) fail("mixed precision needs BF16 or F16, not {}", name_of(half));
  const Graph decomposed = decompose(graph, [](const Graph&, const Node& node) {
    return operator_of(node.op).precision != Precision::Unstated;
  });
  Narrower narrower(decomposed, half);
  return prune(rewrite(decomposed, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    return narrower.rewrite_node(into, node, inputs);
  }));
}

}  // namespace resnet
