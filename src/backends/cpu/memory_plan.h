#pragma once

#include <vector>

#include "backends/cpu/lower.h"
#include "backends/cpu/stages.h"

namespace resnet::cpu {

/// Memory that is needed from stage `first` to stage `last`, both included.
struct Lifetime {
  int64_t size = 0;
  int64_t first = 0, last = 0;
  int64_t offset = 0;
};

/// Sets the offsets so that no two that live at once overlap, and returns the size that holds them all.
int64_t pack_lifetimes(std::vector<Lifetime>& lifetimes);

/// Sizes in bytes.
struct MemoryPlan {
  int64_t arena = 0, cache = 0, constants = 0;
  std::vector<Stage> stages;
  /// The first stages, of one step each. They fill the cache, and need to run only after a variable has
  /// changed.
  size_t cache_stages = 0;
};

/// Puts the steps in their order and their stages, which point into `plan`. Gives every buffer its home and
/// offset, and scratch memory to each of `threads` threads.
MemoryPlan plan_memory(Plan& plan, const Ports& ports, int threads = 1);

}  // namespace resnet::cpu
