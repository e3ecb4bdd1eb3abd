#pragma once

#include <map>
#include <string>
#include <vector>

#include "backends/cpu/plan.h"
#include "graph/graph.h"

namespace resnet::cpu {

/// Where a plan meets the host.
struct Ports {
  std::map<std::string, Buffer*> inputs, outputs;
  std::vector<std::pair<Buffer*, Tensor>> constants;
};

/// Fills `plan` with the steps of `graph`, whose batch must be bound. Throws Error on F64 values.
Ports lower(const Graph& graph, Plan& plan);

}  // namespace resnet::cpu
