#include "backends/cpu/half_values.h"

#include "graph/operator.h"

namespace resnet::cpu {
namespace {

// True for the sums of an int8 convolution, and for what its batch norm, ReLU or max pool makes of them.
bool comes_from_levels(const Graph& graph, ValueId id) {
  const Node& node = graph.producer(id);
  if (node.op == Op::BatchNormInference || node.op == Op::Relu || node.op == Op::MaxPool)
    return comes_from_levels(graph, node.inputs[0]);
  return node.op == Op::QuantizedConv2d;
}

}  // namespace

HalfValues::HalfValues(const Graph& graph)
    : graph_(graph),
      only_for_mixed_precision_(graph.value_count(), true),
      only_for_casts_to_bf16_(graph.value_count(), true) {
  for (const Node& node : graph.nodes()) {
    const Precision precision = operator_of(node.op).precision;
    const bool is_mixed = precision != Precision::Unstated && precision != Precision::Float32;
    const bool casts_to_bf16 = node.op == Op::Cast && node.as<CastAttrs>().dtype == DType::BF16;
    has_casts_to_bf16_ |= casts_to_bf16;
    for (const ValueId input : node.inputs) {
      if (!is_mixed) only_for_mixed_precision_[input] = false;
      if (!casts_to_bf16) only_for_casts_to_bf16_[input] = false;
    }
  }
  for (const auto* results : {&graph.outputs(), &graph.updates()}) {
    for (const auto& [name, id] : *results)
      only_for_mixed_precision_[id] = only_for_casts_to_bf16_[id] = false;
  }
}

bool HalfValues::may_stay_unrounded(ValueId id) const {
  return graph_.type(id).dtype == DType::BF16 && only_for_mixed_precision_[id];
}

Element HalfValues::element_of(ValueId id) const {
  const Type& type = graph_.type(id);
  const bool is_bf16 = type.dtype == DType::BF16 || (type.dtype == DType::F32 && only_for_casts_to_bf16_[id]);
  const bool is_coarser = has_casts_to_bf16_ && comes_from_levels(graph_, id);
  return (is_bf16 || is_coarser) && type.shape.size() > 2 ? Element::BF16 : Element::F32;
}

}  // namespace resnet::cpu
