#include "backends/cpu/lower_gates.h"

#include "backends/cpu/kernels/row_steps.h"
#include "core/shape.h"

namespace resnet::cpu {
namespace {

ValueId other_input(const Node& node, ValueId input) { return node.inputs[node.inputs[0] == input ? 1 : 0]; }

}  // namespace

GateLowering::GateLowering(const Graph& graph, Plan& plan, Values& values)
    : graph_(graph), plan_(plan), values_(values), only_user_(graph.value_count()) {
  std::vector<int> uses(graph.value_count());
  for (const auto& [name, id] : graph.outputs()) ++uses[id];
  for (const auto& [name, id] : graph.updates()) ++uses[id];
  for (const Node& node : graph.nodes()) {
    for (const ValueId input : node.inputs) only_user_[input] = ++uses[input] == 1 ? &node : nullptr;
  }
}

bool GateLowering::lower(const Node& node) {
  if (graph_.type(node.outputs[0]).dtype == DType::I32) return false;
  switch (node.op) {
    case Op::Mul: return lower_product(node);
    case Op::ReduceSum: return lower_sum(node);
    case Op::Broadcast: return postpone_broadcast(node);
    case Op::Add: return join_broadcast(node);
    default: return false;
  }
}

bool GateLowering::is_per_image(ValueId id, ValueId images) const {
  const Shape& whole = shape(images);
  return whole.size() == 4 && whole[1] * whole[2] > 1 && shape(id) == Shape{whole[0], 1, 1, whole[3]};
}

bool GateLowering::sums_each_image(const Node& node) const {
  return node.op == Op::ReduceSum && shape(node.inputs[0]).size() == 4 &&
         node.as<AxesAttrs>().axes == std::vector{1, 2};
}

bool GateLowering::lower_product(const Node& node) {
  const ValueId result = node.outputs[0];
  const Node* user = only_user_[result];
  if (user != nullptr && sums_each_image(*user) && shape(node.inputs[0]) == shape(node.inputs[1]))
    return postponed_.insert(result).second;
  for (const ValueId gate : node.inputs) {
    const ValueId x = other_input(node, gate);
    if (!is_per_image(gate, x)) continue;
    Source gated = values_.source(x);
    if (gated.kind == Source::Kind::NormGrad || gated.gate != nullptr) gated = values_.stored_source(x);
    if (gated.kind == Source::Kind::AffineRelu) gated.activation = Activation::Relu;
    gated.kind = Source::Kind::Activated;
    gated.gate = values_.buffer(gate);
    gated.image_rows = shape(x)[1] * shape(x)[2];
    values_.define_lazy(result, gated);
    return true;
  }
  return false;
}

bool GateLowering::lower_sum(const Node& node) {
  const ValueId x = node.inputs[0];
  const ValueId result = node.outputs[0];
  const bool of_product = postponed_.contains(x);
  // The sums of a batch's only image are those of all its rows, which a kernel can gather as it writes them.
  // A small map gains little by that, and so a ResNet's last mean rounds alike at any batch size.
  constexpr int64_t kFewestPixelsToGather = int64_t{14} * 14;
  const bool of_only_image = sums_each_image(node) && shape(x)[0] == 1 && !of_product && !values_.lazy(x) &&
                             element_count(shape(x)) >= kFewestPixelsToGather * shape(x).back();
  if (sums_each_image(node) && !of_only_image) {
    const std::vector<ValueId>& factors = graph_.producer(x).inputs;
    const Source first = values_.source(of_product ? factors[0] : x);
    const Source second = of_product ? values_.source(factors[1]) : Source();
    add_image_sums(plan_, first, second, values_.define(result));
    return true;
  }
  const std::vector<int>& axes = node.as<AxesAttrs>().axes;
  const bool keeps_only_channels =
      axes.size() >= 2 && shape(result).size() == 1 && axes.back() + 1 == std::ssize(axes);
  if (!keeps_only_channels && !of_only_image) return false;
  const Sink sums = values_.sums_of(x, {.sums = Sink::Sums::Total});
  add_channel_totals(plan_, sums, values_.define(result));
  return true;
}

// The gradient of a gated tensor is that of the product plus that of the mean from which the gate came.
bool GateLowering::postpone_broadcast(const Node& node) {
  const ValueId result = node.outputs[0];
  const Node* user = only_user_[result];
  if (user == nullptr || user->op != Op::Add || !is_per_image(node.inputs[0], result)) return false;
  const ValueId other = other_input(*user, result);
  const Source& gated = values_.lazy(other);
  if (shape(other) != shape(result) || gated.gate == nullptr || gated.offset != nullptr) return false;
  return postponed_.insert(result).second;
}

bool GateLowering::join_broadcast(const Node& node) {
  for (const ValueId broadcast : node.inputs) {
    if (!postponed_.contains(broadcast)) continue;
    Source gated = values_.lazy(other_input(node, broadcast));
    gated.offset = values_.buffer(graph_.producer(broadcast).inputs[0]);
    values_.define_lazy(node.outputs[0], gated);
    return true;
  }
  return false;
}

}  // namespace resnet::cpu
