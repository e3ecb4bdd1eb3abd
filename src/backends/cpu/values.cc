#include "backends/cpu/values.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "backends/cpu/kernels/row_steps.h"
#include "core/dtype.h"

namespace resnet::cpu {

Values::Values(const Graph& graph, Plan& plan)
    : graph_(graph), plan_(plan), halves_(graph), roots_(graph.value_count()), slots_(graph.value_count()) {
  std::iota(roots_.begin(), roots_.end(), 0);
  for (const Node& node : graph.nodes()) {
    if (is_alias(node)) {
      roots_[node.outputs[0]] = roots_[node.inputs[0]];
    } else {
      for (ValueId input : node.inputs) ++slot(input).uses;
      slot(node.outputs[0]).element = halves_.element_of(node.outputs[0]);
    }
  }
  for (const auto& [name, id] : graph.outputs()) ++slot(id).uses;
  for (const auto& [name, id] : graph.updates()) ++slot(id).uses;
}

// A process is one replica, and kernels read all types but I32 as floats.
bool Values::is_alias(const Node& node) const {
  if (node.op == Op::AllReduce) return plan_.group->size() == 1;
  if (node.op != Op::Cast) return node.op == Op::StopGradient;
  if (graph_.type(node.inputs[0]).dtype == DType::I32) return false;
  return node.as<CastAttrs>().dtype == DType::F32 || halves_.may_stay_unrounded(node.outputs[0]);
}

Buffer* Values::define_input(ValueId id) {
  if (graph_.type(id).dtype != DType::U8 || size(id) == 1) return define(id);
  return slot(id).bytes = plan_.allocate(size(id), Element::U8);
}

Buffer* Values::buffer(ValueId id) {
  Slot& value = slot(id);
  if (value.buffer == nullptr) value.element = Element::F32;
  if (stored(id)->element == Element::F32) return value.buffer;
  if (value.floats == nullptr) {
    value.floats = plan_.allocate(size(id));
    add_copy(plan_, value.buffer, value.floats);
  }
  return value.floats;
}

Buffer* Values::stored(ValueId id) {
  Slot& value = slot(id);
  if (value.buffer != nullptr) return value.buffer;
  if (value.formula >= 0) {
    close_formula(value.formula);
  } else if (value.bytes != nullptr) {
    add_copy(plan_, value.bytes, define(id));
  } else {
    if (!value.deferred) defer(id, take_kernel(id, false));
    add_deferred(id);
  }
  return value.buffer;
}

Source Values::source(ValueId id) {
  return lazy(id) && slot(id).buffer == nullptr ? lazy(id) : stored_source(id);
}

void Values::defer(ValueId id, Deferred kernel) {
  if (kernel.scope.empty()) kernel.scope = plan_.scope;
  kernel.sink.channels = channels(id);
  slot(id).deferred = std::move(kernel);
}

Deferred* Values::open_kernel(ValueId id) {
  Slot& value = slot(id);
  return value.uses == 1 && value.deferred ? &*value.deferred : nullptr;
}

Deferred Values::take_kernel(ValueId id, bool open) {
  if (open) {
    if (auto deferred = std::exchange(slot(id).deferred, std::nullopt)) return std::move(*deferred);
  }
  return {.add = [&plan = plan_, from = source(id)](Sink& sink, Buffer*) { add_row_copy(plan, from, sink); }};
}

Sink Values::add_deferred(ValueId id) {
  Deferred kernel = take_kernel(id, true);
  kernel.sink.out = define_stored(id);
  std::swap(plan_.scope, kernel.scope);
  kernel.add(kernel.sink, kernel.filter_scale);
  std::swap(plan_.scope, kernel.scope);
  return kernel.sink;
}

Sink Values::sums_of(ValueId id, const Sink& request) {
  std::optional<Deferred>& deferred = slot(id).deferred;
  Sink alone = {.channels = channels(id), .out = deferred ? nullptr : stored(id)};
  Sink& sink = deferred ? deferred->sink : alone;
  sink.sums = request.sums;
  sink.normalised = request.normalised;
  sink.mean = request.mean;
  if (deferred) return add_deferred(id);
  add_row_sums(plan_, alone);
  return alone;
}

// The open formula of `count` elements in which the value is a term, or -1.
int Values::open_formula_of(ValueId id, int64_t count) {
  const Slot& value = slot(id);
  const bool is_term = value.buffer == nullptr && value.formula >= 0 && is_elementwise(producer(id).op);
  return is_term && formulas_[value.formula].count == count ? value.formula : -1;
}

void Values::merge_formula(int from, int into) {
  Formula merged = std::exchange(formulas_[from], {});
  for (const Node* node : merged.nodes) slot(node->outputs[0]).formula = into;
  for (const auto& [sum, term] : merged.sums) slot(sum).formula = into;
  formulas_[into].nodes.insert(formulas_[into].nodes.end(), merged.nodes.begin(), merged.nodes.end());
  formulas_[into].sums.merge(merged.sums);
}

void Values::add_elementwise(const Node& node) {
  const int64_t count = size(node.outputs[0]);
  // Storing one input may close the formula of another, so all storing comes first.
  for (ValueId input : node.inputs) {
    const bool is_read_as_bytes = slot(input).bytes != nullptr && size(input) == count;
    if (!is_read_as_bytes && open_formula_of(input, count) < 0) stored(input);
  }
  int own = -1;
  for (ValueId input : node.inputs) {
    const int other = open_formula_of(input, count);
    if (other >= 0 && own >= 0 && other != own) merge_formula(other, own);
    if (own < 0) own = other;
  }
  if (own < 0) {
    own = static_cast<int>(formulas_.size());
    formulas_.push_back({.count = count, .scope = node.scope});
  }
  formulas_[own].nodes.push_back(&node);
  slot(node.outputs[0]).formula = own;
}

bool Values::sum_in_formula(ValueId id, ValueId sum) {
  const int formula = open_formula_of(id, size(id));
  if (formula < 0) return false;
  auto& sums = formulas_[formula].sums;
  if (std::ranges::any_of(sums, [&](const auto& entry) { return entry.second == roots_[id]; })) return false;
  sums[sum] = roots_[id];
  slot(sum).formula = formula;
  return true;
}

void Values::close_formula(int index) {
  Formula formula = std::exchange(formulas_[index], {});
  std::vector<Term> terms;
  std::map<ValueId, int> members, uses_inside;
  for (const Node* node : formula.nodes) {
    const Type& type = graph_.type(node->outputs[0]);
    Term term = {.op = node->op, .operand_dtype = graph_.type(node->inputs[0]).dtype, .dtype = type.dtype};
    for (ValueId input : node->inputs) {
      const auto member = members.find(roots_[input]);
      if (member == members.end()) {
        const Slot& operand = slot(input);
        terms.push_back({.input = operand.buffer != nullptr ? operand.buffer : operand.bytes,
                         .view = View::broadcast(graph_.type(input).shape, type.shape)});
      }
      term.operands.push_back(member == members.end() ? static_cast<int>(terms.size()) - 1 : member->second);
      ++uses_inside[roots_[input]];
    }
    members[node->outputs[0]] = static_cast<int>(terms.size());
    terms.push_back(std::move(term));
  }
  for (const auto& [sum, id] : formula.sums) {
    terms[members[id]].sum = define(sum);
    ++uses_inside[id];
  }
  for (const auto& [id, term] : members) {
    if (slot(id).uses > uses_inside[id]) terms[term].output = define_stored(id);
  }
  std::swap(plan_.scope, formula.scope);
  add_formula(plan_, terms, formula.count);
  std::swap(plan_.scope, formula.scope);
}

}  // namespace resnet::cpu
