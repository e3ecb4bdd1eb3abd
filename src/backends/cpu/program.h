#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "backends/cpu/plan.h"
#include "backends/cpu/storage.h"
#include "backends/cpu/weight_cache.h"
#include "core/thread_pool.h"
#include "graph/backend.h"

namespace resnet::cpu {

class CpuProgram;

/// What a back end's programs share.
struct SharedState {
  SharedState(int threads, std::optional<int> planned, Group& ranks)
      : pool(threads), planned_threads(planned.value_or(pool.size())), group(ranks) {}

  struct StoredVariable {
    Type type;
    Storage storage;
  };
  /// Throws Error if there is none of that name.
  const StoredVariable& variable(const std::string& name) const;

  ThreadPool pool;
  int planned_threads;
  Group& group;
  std::map<std::string, StoredVariable> variables;
  std::vector<CpuProgram*> programs;
  Storage arena;
  WeightCache caches;  ///< emptied whenever a variable changes
};

/// Compiles `graph`, whose batch must be bound. Throws Error if it would not fit in memory.
std::unique_ptr<Program> make_program(SharedState& state, Graph graph, int64_t batch, const Tuning& tuning);

/// Fills every program's cache, and frees each variable as soon as nothing will read it again. Does nothing
/// if a program updates variables.
void free_packed_variables(SharedState& state);

}  // namespace resnet::cpu
