#pragma once

#include <memory>
#include <optional>

#include "core/machine.h"
#include "graph/backend.h"

namespace resnet {

struct CpuOptions {
  int threads = 0;  ///< 0 means every core that the process may use
  Group* group = &solo();
  /// Whether to multiply in bfloat16 where the graph allows. By default, as RESNET_CPU_BF16 says, or else if
  /// that is faster.
  std::optional<bool> multiplies_bf16;
  CoreCaches caches = core_caches();
  /// Cuts the work as for so many threads, whatever the number that run it.
  std::optional<int> planned_threads;
};

/// The back end for this machine's processor. Results are bit-exact for one build, kind of processor and
/// number of threads.
std::unique_ptr<Backend> make_cpu_backend(const CpuOptions& options = {});

}  // namespace resnet
