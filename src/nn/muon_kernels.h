#pragma once

#include <set>
#include <string>

#include "graph/graph.h"

namespace resnet {

/// The names of the kernels that Muon suits: each is one matrix that is applied at every position. So a dense
/// layer over tokens is among them, and a classifier, an embedding or a grouped convolution is not.
std::set<std::string> muon_kernels(const Graph& model);

}  // namespace resnet
