#pragma once

#include "graph/graph.h"

/// The graph of a model that remembers what the patches of good images look like.
namespace resnet {

/// A network as far as the layers whose patches are compared.
struct PatchNetwork {
  /// Its `kFeaturesOutput` is an image's patches in a row, each of length 1.
  Graph graph;
  int64_t rows = 0, columns = 0, width = 0;

  int64_t patches() const { return rows * columns; }
};

/// Throws Error if the network keeps no grid of patches.
PatchNetwork patch_network(const Graph& inference);

/// The variable that holds the remembered patches: F32 [1, 1, width, count].
inline constexpr const char* kMemoryVariable = "memory/patches";

/// From the images to `kDistancesOutput`, and to one logit: the mean distance of the farthest patches.
Graph remembering_graph(const PatchNetwork& network, int64_t remembered);
/// The same from `kFeaturesInput`, which is the network's output.
Graph search_graph(const PatchNetwork& network, int64_t remembered);

}  // namespace resnet
