#pragma once

#include <memory>

#include "graph/backend.h"

namespace resnet {

struct CpuOptions {
  int threads = 0;  ///< 0 means every core that the process may use
  Group* group = &solo();
};

/// The back end for this machine's processor. Results are bit-exact for one build, instruction set and
/// number of threads.
std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options = {});

}  // namespace resnet
