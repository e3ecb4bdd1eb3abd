#pragma once

#include <map>
#include <string>
#include <vector>

#include "graph/graph.h"

namespace resnet {

/// Inputs that a graph gains when it draws random numbers.
inline constexpr const char* kRandomKeyInput = "random_key";        ///< I32[2]: seed and step
inline constexpr const char* kExampleIndexInput = "example_index";  ///< I32[batch]: place in the global batch
/// F32 scalar, for a graph that asks: the share of the run's steps that came before this one.
inline constexpr const char* kProgressInput = "progress";

/// What `Scope::track_average` asked for.
struct TrackedAverage {
  Value variable;
  Value observed;
  double decay = 0;
};

/// One call of a model function: what its scopes build into, and what they record beside the graph.
struct Trace {
  Graph& graph;
  bool training = false;
  /// Paths that are frozen with all below them, beside those that the model freezes itself.
  std::vector<std::string> frozen_scopes;
  /// Batch norm trains its scale and shift under its moving statistics, which stay as they are.
  bool holds_statistics = false;

  std::vector<TrackedAverage> averages;
  std::map<std::string, int> draws_by_scope;
};

}  // namespace resnet
