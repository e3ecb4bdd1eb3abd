#include "backends/cpu/recompute.h"

#include <algorithm>
#include <map>

#include "backends/cpu/buffer.h"
#include "graph/operator.h"
#include "graph/passes.h"

namespace resnet::cpu {
namespace {

class Recomputer {
 public:
  Recomputer(const Graph& graph, int64_t least_bytes)
      : graph_(graph),
        read_by_gradients_(graph.value_count()),
        recomputed_(graph.value_count()),
        copies_(graph.value_count()) {
    const std::vector<Node>& nodes = graph.nodes();
    const auto first_gradient = std::ranges::find(nodes, Op::ReluGrad, &Node::op);
    backward_begins_ = first_gradient - nodes.begin();
    for (const Node& node : std::span(first_gradient, nodes.end())) {
      for (const ValueId input : node.inputs) read_by_gradients_[input] = true;
    }
    for (const Node& node : std::span(nodes.begin(), first_gradient)) {
      const ValueId y = node.outputs[0];
      const bool is_large = element_count(graph.type(y).shape) * kFloatBytes >= least_bytes;
      recomputed_[y] = is_large && read_by_gradients_[y] && is_cheap_block_output(node);
    }
  }

  Values rewrite_node(Graph& into, const Node& node, Values inputs) {
    if (graph_.producer_index(node.outputs[0]) >= backward_begins_) {
      for (size_t i = 0; i < inputs.size(); ++i) inputs[i] = for_gradients(into, node.inputs[i]);
    }
    Values outputs = copy_node(graph_, into, node, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) copies_[node.outputs[i]] = outputs[i];
    return outputs;
  }

 private:
  // Batch norm's output is never stored: its readers apply it to its input.
  bool is_at_hand(ValueId id) const {
    const Node& node = graph_.producer(id);
    const bool is_norm = node.op == Op::BatchNormTraining || node.op == Op::BatchNormInference;
    return read_by_gradients_[is_norm ? node.inputs[0] : id];
  }

  bool is_cheap_block_output(const Node& node) const {
    if (node.op != Op::Relu) return false;
    const Node& sum = graph_.producer(node.inputs[0]);
    return sum.op == Op::Add && is_at_hand(sum.inputs[0]) && is_at_hand(sum.inputs[1]);
  }

  Value for_gradients(Graph& into, ValueId id) {
    if (!recomputed_[id]) return copies_[id];
    if (!second_copies_.contains(id)) {
      const Node& sum = graph_.producer(graph_.producer(id).inputs[0]);
      const Values terms = {for_gradients(into, sum.inputs[0]), for_gradients(into, sum.inputs[1])};
      second_copies_[id] = relu(into.add(Op::Add, terms, {}, sum.scope));
    }
    return second_copies_.at(id);
  }

  const Graph& graph_;
  int64_t backward_begins_ = 0;  // a node's index
  std::vector<bool> read_by_gradients_, recomputed_;
  Values copies_;
  std::map<ValueId, Value> second_copies_;
};

}  // namespace

Graph recompute_block_outputs(const Graph& graph, int64_t least_bytes) {
  Recomputer recomputer(graph, least_bytes);
  return rewrite(graph, [&](Graph& into, const Node& node, const Values& inputs) {
    return recomputer.rewrite_node(into, node, inputs);
  });
}

}  // namespace resnet::cpu
