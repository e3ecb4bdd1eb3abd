#pragma once

#include <string>
#include <vector>

#include "graph/graph.h"

namespace resnet::xla {

/// An argument or a result of a module, as one replica sees it.
struct Port {
  std::string name;
  Type type;                ///< as the graph has it, with the batch bound
  bool split = false;       ///< its first axis is the batch, of which each replica has a part
  bool batch_last = false;  ///< the module takes these [N, H, W, C] images as [H, W, C, N]
};

/// A graph as the text of a StableHLO module. Its function takes `inputs` and then `variables`, and returns
/// `outputs` and then the next values of the variables in `updated`, in whose donated memory they lie.
struct Module {
  std::string text;
  std::vector<Port> inputs, variables, outputs;
  std::vector<size_t> updated;  ///< indices of `variables`
};

struct ModuleOptions {
  int64_t batch = 1;  ///< on each replica
  int replicas = 1;
  bool transpose_input = false;
  /// XLA has been told to sum in one order, which it cannot do well for a scatter.
  bool deterministic = false;
};

/// Equal graphs and options give equal text. Needs no plugin.
Module lower_to_stablehlo(const Graph& graph, const ModuleOptions& options);

}  // namespace resnet::xla
