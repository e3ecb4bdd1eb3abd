#pragma once

#include <span>
#include <vector>

#include "backends/cpu/plan.h"

// A step with few tasks leaves most threads idle, so it runs in one loop with neighbours that do not depend
// on it.
namespace resnet::cpu {

/// Sets each step's `stage`, counting from `first_stage`, and sorts them by it.
void assign_stages(std::span<Step> steps, int threads, int64_t first_stage);

/// The steps of one stage, as one loop of the pool.
struct Stage {
  struct Task {
    const Step* step;
    int64_t index;
  };

  explicit Stage(std::span<const Step> all);

  std::span<const Step> steps;
  /// Each thread's share has the same part of every step.
  std::vector<Task> tasks;
  /// In bytes: where in the arena the first thread's scratch memory is, and how far on the next one's.
  int64_t scratch_offset = 0, scratch_stride = 0;
};

/// Of steps that are sorted by their `stage`.
std::vector<Stage> stages_of(std::span<const Step> steps);

}  // namespace resnet::cpu
