#include "backends/cpu/lower.h"

#include <algorithm>

#include "backends/cpu/all_reduce.h"
#include "backends/cpu/join_sweeps.h"
#include "backends/cpu/kernels/small_ops.h"
#include "backends/cpu/lower_gates.h"
#include "backends/cpu/lower_layers.h"
#include "backends/cpu/lower_quantized.h"
#include "backends/cpu/lower_tokens.h"
#include "backends/cpu/updates.h"
#include "core/error.h"

namespace resnet::cpu {
namespace {

int64_t offset_of(const Shape& index, const Shape& strides) {
  int64_t offset = 0;
  for (size_t axis = 0; axis < index.size(); ++axis) offset += index[axis] * strides[axis];
  return offset;
}

class Lowering {
 public:
  Lowering(const Graph& graph, Plan& plan)
      : graph_(graph),
        plan_(plan),
        values_(graph, plan),
        gates_(graph, plan, values_),
        quantized_(graph, plan, values_),
        layers_(graph, plan, values_) {}

  Ports run() {
    for (const Node& node : graph_.nodes()) {
      if (graph_.type(node.outputs[0]).dtype == DType::F64) {
        fail("the CPU back end computes in F32, but {} in '{}' is F64; cast to F32", name_of(node.op),
             node.scope);
      }
      if (node.op != Op::AllReduce) finish_reductions();
      plan_.scope = node.scope;
      const bool done = values_.is_alias(node) || gates_.lower(node) || quantized_.lower(node) ||
                        lower_token_layer(graph_, node, plan_, values_) || layers_.lower(node);
      if (!done) lower_plain(node);
    }
    finish_reductions();
    plan_.scope.clear();
    for (const auto& [name, id] : graph_.outputs()) ports_.outputs[name] = result_of(id);
    // In the graph's order, so that what reads an old value mostly runs before what overwrites it.
    std::vector<std::pair<ValueId, std::string>> order;
    for (const auto& [name, id] : graph_.updates()) order.emplace_back(id, name);
    std::ranges::sort(order);
    std::vector<Update> updates;
    updates.reserve(order.size());
    for (const auto& [id, name] : order)
      updates.push_back({values_.buffer(graph_.variable_id(name)), result_of(id)});
    // Last, and from the back, since they move the steps that follow them.
    for (auto round = rounds_.rbegin(); round != rounds_.rend(); ++round)
      add_reductions(plan_, round->second, round->first);
    join_sweeps(plan_);
    add_updates(plan_, updates);
    return std::move(ports_);
  }

 private:
  const Shape& shape(ValueId id) const { return graph_.type(id).shape; }

  // Neighbouring all-reduces travel together, in the order in which the graph computes their parts.
  void finish_reductions() {
    if (waiting_.empty()) return;
    std::vector<Reduction> reductions;
    for (const auto& [part, total] : std::exchange(waiting_, {}))
      reductions.push_back({values_.buffer(part), values_.define(total)});
    rounds_.emplace_back(plan_.steps.size(), std::move(reductions));
  }

  // A buffer that still holds the value once the variables have been updated.
  Buffer* result_of(ValueId id) {
    Buffer* buffer = values_.buffer(id);
    if (buffer->home != Buffer::Home::Variable) return buffer;
    Buffer* copy = plan_.allocate(buffer->size);
    add_copy(plan_, buffer, copy);
    return copy;
  }

  void lower_plain(const Node& node) {
    if (is_elementwise(node.op)) return values_.add_elementwise(node);
    const ValueId y = node.outputs[0];
    const auto x = [&](size_t i) { return values_.buffer(node.inputs[i]); };
    switch (node.op) {
      case Op::Input: ports_.inputs[node.as<LeafAttrs>().name] = values_.define_input(y); return;
      case Op::Variable:
        values_.define(y)->home = Buffer::Home::Variable;
        values_.buffer(y)->variable = node.as<LeafAttrs>().name;
        return;
      case Op::Constant:
        values_.define(y)->home = Buffer::Home::Constant;
        ports_.constants.emplace_back(values_.buffer(y), node.as<ConstantAttrs>().value);
        return;
      case Op::AllReduce:
        if (graph_.type(y).dtype != DType::F32)
          fail("in '{}': ranks can sum only F32; cast to it", node.scope);
        if (std::ranges::any_of(waiting_, [&](const auto& pair) { return pair.second == node.inputs[0]; }))
          finish_reductions();
        waiting_.emplace(node.inputs[0], y);
        return;
      case Op::Reshape: return values_.define(y, values_.stored(node.inputs[0]));
      case Op::Broadcast:
      case Op::Transpose:
      case Op::Slice:
        return values_.define(
            y, add_gather(plan_, values_.stored(node.inputs[0]), view_of(node), element_count(shape(y))));
      case Op::Pad:
      case Op::Concat: return lower_placement(node);
      case Op::ReduceSum:
      case Op::ReduceMax: return lower_reduction(node);
      case Op::OneHot: return add_one_hot(plan_, x(0), values_.define(y));
      case Op::TopK:
        return add_top_k(plan_, x(0), shape(node.inputs[0]).back(), shape(y).back(), values_.define(y),
                         values_.define(node.outputs[1]));
      case Op::SoftmaxCrossEntropy: return add_cross_entropy(plan_, x(0), x(1), values_.define(y));
      case Op::RandomUniform:
        return add_random_uniform(plan_, x(0), x(1), node.as<RandomAttrs>().stream, values_.define(y));
      default: fail("the CPU back end cannot run {}", name_of(node.op));
    }
  }

  View view_of(const Node& node) const {
    const Shape& from = shape(node.inputs[0]);
    const Shape& to = shape(node.outputs[0]);
    if (node.op == Op::Broadcast) return View::broadcast(from, to);
    const Shape strides = row_major_strides(from);
    if (node.op == Op::Slice) return {to, strides, offset_of(node.as<SliceAttrs>().begin, strides)};
    Shape permuted;
    for (int axis : node.as<AxesAttrs>().axes) permuted.push_back(strides[axis]);
    return {to, permuted};
  }

  void lower_placement(const Node& node) {
    const Shape strides = row_major_strides(shape(node.outputs[0]));
    int64_t first = node.op == Op::Pad ? offset_of(node.as<PadAttrs>().before, strides) : 0;
    std::vector<Placement> parts;
    for (ValueId part : node.inputs) {
      parts.push_back({values_.buffer(part), View(shape(part), strides, first)});
      if (node.op == Op::Concat)
        first += shape(part)[node.as<CountAttrs>().count] * strides[node.as<CountAttrs>().count];
    }
    add_placement(plan_, parts, values_.define(node.outputs[0]));
  }

  // Each run of neighbouring axes is one pass, innermost first.
  void lower_reduction(const Node& node) {
    const ValueId y = node.outputs[0];
    if (node.op == Op::ReduceSum && shape(y).empty() && values_.sum_in_formula(node.inputs[0], y)) return;
    const Shape& sizes = shape(node.inputs[0]);
    const auto reduced = [&](int axis) { return std::ranges::count(node.as<AxesAttrs>().axes, axis) > 0; };
    Buffer* from = values_.buffer(node.inputs[0]);
    int64_t inner = 1;
    for (int axis = static_cast<int>(sizes.size()) - 1; axis >= 0; --axis) {
      int64_t size = 1;
      for (; axis >= 0 && reduced(axis); --axis) size *= sizes[axis];
      if (size > 1) {
        Buffer* to = plan_.allocate(from->size / size);
        add_reduction(plan_, node.op, from, size, inner, to);
        from = to;
      }
      if (axis >= 0) inner *= sizes[axis];
    }
    values_.define(y, from);
  }

  const Graph& graph_;
  Plan& plan_;
  Values values_;
  GateLowering gates_;
  QuantizedLowering quantized_;
  LayerLowering layers_;
  Ports ports_;
  std::multimap<ValueId, ValueId> waiting_;  // each part, and its total
  std::vector<std::pair<size_t, std::vector<Reduction>>> rounds_;
};

}  // namespace

Ports lower(const Graph& graph, Plan& plan) { return Lowering(graph, plan).run(); }

}  // namespace resnet::cpu
