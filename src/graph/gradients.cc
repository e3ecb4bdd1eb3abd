#include "graph/gradients.h"

#include "graph/operators/rules.h"

namespace resnet {
namespace {

// Reverse-mode differentiation by some values of a graph, to which it adds the derivatives' nodes.
class Backpropagation {
 public:
  Backpropagation(Graph& graph, const Values& wrt)
      : graph_(graph), depends_(graph.value_count()), gradient_(graph.value_count()) {
    for (Value value : wrt) {
      if (&value.graph() != &graph || !is_float(value.dtype()))
        fail("gradients are by floats of the loss's graph");
      depends_[value.id()] = true;
    }
  }

  // Passes `dy`, the derivative by `y`, back through the nodes from y's own down to `first_node`.
  void propagate(Value y, Value dy, int first_node) {
    mark_dependents(first_node);
    accumulate(y, dy);
    for (int index = graph_.producer_index(y.id()); index >= first_node; --index) pass_through(index);
  }

  Value gradient_by(Value x) const {
    const Value found = gradient_[x.id()];
    return found ? found : broadcast_to(scalar_like(x, 0), x.shape());
  }

 private:
  bool needs_gradient(const Node& node, size_t input) const {
    return depends_[node.inputs[input]] && input < operator_of(node.op).differentiable_inputs;
  }

  void mark_dependents(int first_node) {
    depends_.resize(graph_.value_count());
    gradient_.resize(graph_.value_count());
    for (const Node& node : std::span(graph_.nodes()).subspan(first_node)) {
      if (!is_float(graph_.type(node.outputs[0]).dtype)) continue;
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        if (needs_gradient(node, i)) depends_[node.outputs[0]] = true;
      }
    }
  }

  void accumulate(Value x, Value term) {
    Value& total = gradient_[x.id()];
    total = total ? total + term : term;
  }

  void pass_through(int index) {
    const ValueId output = graph_.nodes()[index].outputs[0];
    if (!gradient_[output]) return;
    Backward b = {.node = graph_.nodes()[index], .y = graph_.value(output), .dy = gradient_[output]};
    for (ValueId id : b.node.inputs) b.x.push_back(graph_.value(id));

    // Last input first: a kernel's gradient then comes before its layer's data gradient, which can
    // therefore overwrite what both of them read.
    std::vector<size_t> inputs;
    for (size_t i = b.x.size(); i-- > 0;) {
      if (needs_gradient(b.node, i)) inputs.push_back(i);
    }
    if (inputs.empty()) return;

    const Operator& row = operator_of(b.node.op);
    if (row.gradient != nullptr) {
      for (size_t i : inputs) {
        const Value term = row.gradient(b, i);
        accumulate(b.x[i], row.elementwise ? operators::sum_to(term, b.x[i]) : term);
      }
    } else if (row.joint_gradients != nullptr) {
      const Values terms = row.joint_gradients(b);
      for (size_t i : inputs) accumulate(b.x[i], terms.at(i));
    } else if (row.decomposition != nullptr) {
      pass_through_decomposition(b);
    } else {
      fail("{} has no derivative", row.name);
    }
  }

  // The forward node stays, so a back end can still use its own kernel for it. What the derivative needs of
  // the decomposition is computed again, and pruning removes the rest.
  void pass_through_decomposition(const Backward& b) {
    const int first_node = static_cast<int>(graph_.nodes().size());
    Values inputs = b.x;
    for (size_t i = operator_of(b.node.op).differentiable_inputs; i < inputs.size(); ++i)
      inputs[i] = stop_gradient(inputs[i]);
    propagate(add_decomposition(b.node, inputs)[0], b.dy, first_node);
  }

  Graph& graph_;
  std::vector<bool> depends_;  // by value: whether it changes smoothly with one of `wrt`
  Values gradient_;            // by value: the sum of the terms so far
};

}  // namespace

std::vector<Value> gradients(Value loss, const std::vector<Value>& wrt) {
  Graph& graph = loss.graph();
  if (!loss.shape().empty() || !is_float(loss.dtype())) {
    fail("the loss must be a float scalar, not {}; reduce it first", to_string(graph.type(loss.id())));
  }
  Backpropagation backpropagation(graph, wrt);
  backpropagation.propagate(loss, scalar_like(loss, 1), /*first_node=*/0);

  Values result;
  result.reserve(wrt.size());
  for (Value value : wrt) result.push_back(backpropagation.gradient_by(value));
  return result;
}

}  // namespace resnet
