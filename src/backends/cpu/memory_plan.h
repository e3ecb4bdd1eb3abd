#pragma once

#include <vector>

#include "backends/cpu/lower.h"

namespace resnet::cpu {

/// Memory that is needed from step `first` to step `last`, both included.
struct Lifetime {
  int64_t size = 0;
  int64_t first = 0, last = 0;
  int64_t offset = 0;
};

/// Sets the offsets so that no two that live at once overlap, and returns the size that holds them all.
int64_t pack_lifetimes(std::vector<Lifetime>& lifetimes);

/// Sizes in bytes.
struct MemoryPlan {
  int64_t scratch = 0;  ///< for each thread, at the start of the arena
  int64_t arena = 0, cache = 0, constants = 0;
  /// The plan's first steps, which fill the cache and need to run only after a variable has changed.
  size_t cache_steps = 0;
};

/// Gives every buffer its home and offset, and moves the steps that fill the cache to the front.
MemoryPlan plan_memory(Plan& plan, const Ports& ports);

}  // namespace resnet::cpu
