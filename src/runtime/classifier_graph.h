#pragma once

#include <optional>

#include "graph/graph.h"

namespace resnet {

/// An inference graph, in any number type, with its features fed through `kFeaturesInput`. Nothing if it
/// names no features, or if an output needs the images even so.
std::optional<Graph> classifier_graph(const Graph& inference);

}  // namespace resnet
