#pragma once

#include <map>
#include <string>

#include "backends/cpu/plan.h"
#include "backends/cpu/storage.h"
#include "core/thread_pool.h"
#include "graph/backend.h"

namespace resnet::cpu {

/// What a back end's programs share.
struct SharedState {
  SharedState(int threads, Group& ranks) : pool(threads), group(ranks) {}

  struct StoredVariable {
    Type type;
    Storage storage;
  };
  /// Throws Error if there is none of that name.
  const StoredVariable& variable(const std::string& name) const;

  ThreadPool pool;
  Group& group;
  std::map<std::string, StoredVariable> variables;
  Storage arena;
  /// Each program's folded and packed weights. Emptied whenever a variable changes.
  std::map<const Program*, Storage> caches;
};

/// Compiles `graph`, whose batch must be bound. Throws Error if it would not fit in memory.
std::unique_ptr<Program> make_program(SharedState& state, Graph graph, int64_t batch, const Tuning& tuning);

}  // namespace resnet::cpu
