#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/node.h"

namespace resnet {

using TensorMap = std::map<std::string, Tensor>;

struct Variable {
  std::string name;
  Type type;
  Initializer initializer;
  Role role = Role::Kernel;
  bool frozen = false;

  bool trainable() const { return !frozen && role != Role::Statistic && role != Role::State; }
};

/// A static computation: nodes in an order that can run, named inputs and outputs, and updates of variables.
/// Plain data that may be copied or moved, though Value handles keep pointing at the old object.
class Graph {
 public:
  /// Appends a node after checking its types, and returns its first output. Throws Error.
  /// With no `scope`, the node takes that of a variable among its inputs, else of its first input with one.
  Value add(Op op, const std::vector<Value>& inputs, Attrs attrs = {}, std::string scope = {});

  /// Both return the existing value when the name is known, and throw Error if its type differs.
  Value input(const std::string& name, const Type& type);
  Value variable(const Variable& variable);

  Value constant(const Tensor& tensor);
  Value scalar(double value, DType dtype = DType::F32);

  void set_output(const std::string& name, Value value);
  /// All updates take effect together when a run ends: every node sees the old values.
  void set_update(Value variable, Value next);

  const std::vector<Node>& nodes() const { return nodes_; }
  const std::map<std::string, ValueId>& inputs() const { return inputs_; }
  const std::map<std::string, ValueId>& outputs() const { return outputs_; }
  /// The next value of each updated variable, by name.
  const std::map<std::string, ValueId>& updates() const { return updates_; }
  /// In order of creation.
  const std::vector<Variable>& variables() const { return variables_; }
  /// Both throw Error on an unknown name.
  const Variable& variable_named(const std::string& name) const;
  ValueId variable_id(const std::string& name) const;

  int value_count() const { return static_cast<int>(values_.size()); }
  Value value(ValueId id) { return {this, id}; }
  const Type& type(ValueId id) const { return values_[id].type; }
  int producer_index(ValueId id) const { return values_[id].node; }
  /// References to nodes and types last until the next `add`.
  const Node& producer(ValueId id) const { return nodes_[values_[id].node]; }

 private:
  struct ValueFacts {
    Type type;
    int node;
  };
  struct VariableEntry {
    size_t index;
    ValueId id;
  };
  Value append(Op op, const std::vector<Value>& inputs, Attrs attrs, std::string scope);
  const VariableEntry& variable_entry(const std::string& name) const;
  std::string inherited_scope(const std::vector<Value>& inputs) const;
  void require_own(Value value) const;

  std::vector<Node> nodes_;
  std::vector<ValueFacts> values_;
  std::vector<Variable> variables_;
  std::map<std::string, VariableEntry> variable_entries_;
  std::map<std::string, ValueId> inputs_, outputs_, updates_;
};

/// Output `index` of the node that made `value`.
Value sibling(Value value, int index);

/// Every axis of `x` but the last.
std::vector<int> all_but_channels(Value x);

/// The number of elements along `axes` of `x`, as a scalar of `dtype`. It works over `kBatch` too.
Value count_along(Value x, const std::vector<int>& axes, DType dtype);

/// A variable's starting value, which depends only on `seed` and the variable's own description.
Tensor initial_value(const Variable& variable, uint64_t seed);

}  // namespace resnet
