#pragma once

#include <string>
#include <vector>

#include "core/thread_pool.h"

namespace resnet::cpu {

/// Processors, by the system's numbers.
using Place = std::vector<int>;

/// For each of `threads` threads, where it should stay: on the processors of one
/// last cache or memory node. Neighbouring threads, which work on neighbouring rows, get the same. Empty if
/// the machine has only one such group, or if the threads leave some processors to other work. `made_up`
/// describes another machine in hwloc's words.
std::vector<Place> places_for(int threads, const std::string& made_up = "");

/// Binds the workers to those places. Memory then lies on the node of the thread that first touches it.
void keep_in_place(ThreadPool& pool);

}  // namespace resnet::cpu
