#include "graph/graph.h"

#include <numeric>

#include "core/error.h"
#include "graph/operator.h"

namespace resnet {

Graph& Value::graph() const {
  if (graph_ == nullptr) fail("an empty Value was used; assign the result of an operator to it first");
  return *graph_;
}

Shape Value::shape() const { return graph().type(id_).shape; }
DType Value::dtype() const { return graph().type(id_).dtype; }

void Graph::require_own(Value value) const {
  if (&value.graph() != this || value.id() < 0 || value.id() >= value_count()) {
    fail("a Value of another graph was used; do not keep Values between calls of a model function");
  }
}

std::string Graph::inherited_scope(const std::vector<Value>& inputs) const {
  for (Value input : inputs) {
    if (producer(input.id()).op == Op::Variable) return producer(input.id()).scope;
  }
  for (Value input : inputs) {
    if (!producer(input.id()).scope.empty()) return producer(input.id()).scope;
  }
  return {};
}

Value Graph::add(Op op, const std::vector<Value>& inputs, Attrs attrs, std::string scope) {
  if (op == Op::Input || op == Op::Variable) fail("inputs and variables are added by name, not as nodes");
  return append(op, inputs, std::move(attrs), std::move(scope));
}

Value Graph::append(Op op, const std::vector<Value>& inputs, Attrs attrs, std::string scope) {
  Node node = {.op = op, .attrs = std::move(attrs), .scope = std::move(scope)};
  std::vector<Type> types;
  for (Value input : inputs) {
    require_own(input);
    node.inputs.push_back(input.id());
    types.push_back(type(input.id()));
  }
  if (node.scope.empty()) node.scope = inherited_scope(inputs);
  try {
    types = infer_types(op, types, node.attrs);
  } catch (const Error& error) {
    if (node.scope.empty()) throw;
    fail("in {}: {}", node.scope, error.what());
  }
  for (Type& output : types) {
    node.outputs.push_back(value_count());
    values_.push_back({std::move(output), static_cast<int>(nodes_.size())});
  }
  nodes_.push_back(std::move(node));
  return value(nodes_.back().outputs[0]);
}

Value Graph::input(const std::string& name, const Type& type) {
  if (!inputs_.contains(name)) {
    const Value added = append(Op::Input, {}, LeafAttrs{name, type}, {});
    inputs_[name] = added.id();
  }
  const ValueId id = inputs_[name];
  if (this->type(id) != type)
    fail("input '{}' is {}, not {}", name, to_string(this->type(id)), to_string(type));
  return value(id);
}

Value Graph::variable(const Variable& variable) {
  const std::string& name = variable.name;
  if (!variable_entries_.contains(name)) {
    const Value added =
        append(Op::Variable, {}, LeafAttrs{name, variable.type}, name.substr(0, name.rfind('/')));
    variable_entries_[name] = {variables_.size(), added.id()};
    variables_.push_back(variable);
  }
  const ValueId id = variable_id(name);
  if (type(id) != variable.type) {
    fail("variable '{}' is {}, not {}; give each layer a scope of its own", name, to_string(type(id)),
         to_string(variable.type));
  }
  return value(id);
}

Value Graph::constant(const Tensor& tensor) { return add(Op::Constant, {}, ConstantAttrs{tensor.clone()}); }
Value Graph::scalar(double value, DType dtype) { return constant(Tensor(dtype, {}, {value})); }

void Graph::set_output(const std::string& name, Value value) {
  require_own(value);
  outputs_[name] = value.id();
}

void Graph::set_update(Value variable, Value next) {
  require_own(variable);
  require_own(next);
  const Node& node = producer(variable.id());
  if (node.op != Op::Variable) fail("only a variable can be updated, not the result of {}", name_of(node.op));
  const auto& [name, expected] = node.as<LeafAttrs>();
  if (type(next.id()) != expected) {
    fail("variable '{}' is {} and cannot become {}", name, to_string(expected), to_string(type(next.id())));
  }
  if (!updates_.emplace(name, next.id()).second) fail("variable '{}' is updated twice in one step", name);
}

const Graph::VariableEntry& Graph::variable_entry(const std::string& name) const {
  const auto found = variable_entries_.find(name);
  if (found == variable_entries_.end()) fail("the graph has no variable '{}'", name);
  return found->second;
}

const Variable& Graph::variable_named(const std::string& name) const {
  return variables_[variable_entry(name).index];
}

ValueId Graph::variable_id(const std::string& name) const { return variable_entry(name).id; }

Value sibling(Value value, int index) {
  Graph& graph = value.graph();
  return graph.value(graph.producer(value.id()).outputs.at(index));
}

std::vector<int> all_but_channels(Value x) {
  std::vector<int> axes(x.shape().size() - 1);
  std::iota(axes.begin(), axes.end(), 0);
  return axes;
}

Value count_along(Value x, const std::vector<int>& axes, DType dtype) {
  Graph& graph = x.graph();
  const Shape shape = x.shape();
  double fixed = 1;
  for (int axis : axes) fixed *= shape.at(axis) == kBatch ? 1 : static_cast<double>(shape[axis]);
  Value count = graph.scalar(fixed, dtype);
  for (int axis : axes) {
    if (shape[axis] == kBatch) count = count * cast(graph.add(Op::BatchSize, {}), dtype);
  }
  return count;
}

}  // namespace resnet
