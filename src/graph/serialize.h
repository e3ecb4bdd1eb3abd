#pragma once

#include <string>
#include <string_view>

#include "graph/graph.h"

namespace resnet {

/// The graph as JSON, with operators stored by name. Equal graphs give equal text.
std::string serialize(const Graph& graph);

/// Rebuilds and checks a graph. Throws Error on text that is damaged or needs a newer release.
Graph parse_graph(std::string_view text);

}  // namespace resnet
