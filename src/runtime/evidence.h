#pragma once

#include "graph/graph.h"

namespace resnet {

inline constexpr const char* kExplainedInput = "explained";  ///< I32 [batch]: a class for each image
inline constexpr const char* kEvidenceOutput = "evidence";   ///< F32 [batch, rows, columns]

/// A graph that tells how much each cell of a grid over the model's input adds to a class's logit:
/// activations times the logit's gradient by them, summed over the channels.
///
/// The activations are the last feature map, which for a network that ends in average pooling gives Grad-CAM
/// (Selvaraju et al. 2017). If attention follows that map, they are the patches' values in its later layers.
/// A model with `kDistancesOutput` gives that instead. Throws Error if the model has no feature map.
Graph evidence_graph(const Graph& inference);

}  // namespace resnet
