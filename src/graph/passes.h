#pragma once

#include <functional>
#include <span>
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

/// Whether a back end or an exporter has a kernel of its own for a node of `graph`. It is asked only about
/// operators that have a decomposition.
using HasKernel = std::function<bool(const Graph& graph, const Node& node)>;

/// Pruned, with each node that lacks a kernel replaced by its operator's decomposition, and so on within
/// that. It comes before `bind_batch`, since a decomposition may ask for the batch's size.
Graph decompose(const Graph& graph, const HasKernel& has_kernel);
/// The same, keeping the operators listed.
Graph decompose(const Graph& graph, std::span<const Op> kernels);

/// Pruned, with `all_reduce(x)` replaced by `x`. Inference runs this, so that an image's answer is the same
/// on any number of devices and ranks, and in an export.
Graph as_single_replica(const Graph& graph);

/// Checks order, types, names and updates from scratch. Throws an Error that names the first bad node.
void verify(const Graph& graph);

}  // namespace resnet
