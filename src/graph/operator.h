#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "graph/graph.h"

namespace resnet {

using Types = std::vector<Type>;
using Values = std::vector<Value>;

/// One node on the way back: its inputs, its first output, and the loss's derivative by that output.
struct Backward {
  Node node;  ///< a copy, because adding nodes moves the graph's own
  Values x;
  Value y, dy;

  /// Adds a node with the forward node's attributes and scope.
  Value add(Op op, const Values& inputs) const { return y.graph().add(op, inputs, node.attrs, node.scope); }
};

/// When mixed precision runs an operator in half precision.
enum class Precision {
  Unstated,         ///< as its decomposition's operators say, or never if it has none
  Float32,          ///< never
  Half,             ///< whenever it reads an activation
  LikeActivations,  ///< when all the activations that it reads are half already
  LikeForward,      ///< when its second input, which comes from the forward pass, is half already
};

inline constexpr size_t kAllInputs = SIZE_MAX;

/// All that the graph knows of one operator. Only an operator's first output carries a gradient.
struct Operator {
  Op op;
  std::string_view name;  ///< stored in files, so fixed for good
  Attrs attrs;            ///< of the kind that it takes

  /// Checks the inputs and attributes, which may come from a file, and returns the outputs' types.
  Types (*types)(const Types& in, const Attrs& attrs) = nullptr;

  /// The loss's derivative by one input. An elementwise operator's may keep the output's shape.
  /// With neither this nor `joint_gradients`, the decomposition is differentiated.
  Value (*gradient)(const Backward& b, size_t input) = nullptr;
  /// For an operator whose derivatives share their work: one for each input.
  Values (*joint_gradients)(const Backward& b) = nullptr;
  /// The inputs after these get no gradient.
  size_t differentiable_inputs = kAllInputs;

  /// The same outputs from other operators, for any back end or exporter that has no kernel for this one.
  /// Shapes may hold `kBatch`. An operator without one is a primitive, which each of them must implement.
  Values (*decomposition)(const Values& in, const Attrs& attrs) = nullptr;

  /// Each output element depends only on the same element of the broadcast inputs.
  bool elementwise = false;
  Precision precision = Precision::Unstated;
  /// In half precision, the inputs after these stay float32.
  size_t half_inputs = kAllInputs;
};

const std::vector<Operator>& all_operators();
const Operator& operator_of(Op op);
/// Throws Error on an unknown name.
const Operator& operator_named(std::string_view name);

/// Applies an operator's type rule and the limits that hold for all. Throws an Error that shows the inputs.
Types infer_types(Op op, const Types& inputs, const Attrs& attrs);

/// Adds the decomposition of `node`, whose operator must have one, to the graph of `inputs`.
/// Throws Error unless its results have the types that the operator's rule gives.
Values add_decomposition(const Node& node, const Values& inputs);

}  // namespace resnet
