#pragma once

#include <functional>
#include <vector>

#include "graph/graph.h"

namespace resnet {

/// Adds to `into` what stands for `node`, given what stands for its inputs, and returns one value an output.
using NodeRewriter =
    std::function<std::vector<Value>(Graph& into, const Node& node, const std::vector<Value>& inputs)>;

/// A new graph made node by node, with the same outputs and updates. Nodes that neither needs are left out,
/// inputs and variables among them.
Graph rewrite(const Graph& graph, const NodeRewriter& rewriter);

/// The rewriter's default: `node` of `from` as it is, on new inputs.
std::vector<Value> copy_node(const Graph& from, Graph& into, const Node& node,
                             const std::vector<Value>& inputs);

/// Without the nodes, inputs and variables that no output or update needs.
Graph prune(const Graph& graph);

/// Pruned, and with every `kBatch` replaced by `batch`.
Graph bind_batch(const Graph& graph, int64_t batch);

/// Checks order, types, names and updates from scratch. Throws an Error that names the first bad node.
void verify(const Graph& graph);

}  // namespace resnet
