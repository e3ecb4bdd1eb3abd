#include "backends/cpu/placement.h"

#include <hwloc.h>
#include <pthread.h>
#include <sched.h>

#include <memory>

namespace resnet::cpu {
namespace {

using Topology = std::unique_ptr<hwloc_topology, void (*)(hwloc_topology_t)>;

// Only what this process may use. Null if the system does not tell.
Topology load_topology(const std::string& made_up) {
  hwloc_topology_t loaded = nullptr;
  if (hwloc_topology_init(&loaded) != 0) return {nullptr, hwloc_topology_destroy};
  Topology topology(loaded, hwloc_topology_destroy);
  if (made_up.empty()) {
    hwloc_topology_set_flags(loaded, HWLOC_TOPOLOGY_FLAG_IS_THISSYSTEM |
                                         HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING |
                                         HWLOC_TOPOLOGY_FLAG_RESTRICT_TO_CPUBINDING);
  } else {
    hwloc_topology_set_synthetic(loaded, made_up.c_str());
  }
  if (hwloc_topology_load(loaded) != 0) topology.reset();
  return topology;
}

hwloc_obj_t group_of(hwloc_obj_t processor) {
  hwloc_obj_t group = processor;
  while (group->type != HWLOC_OBJ_L3CACHE && group->memory_arity == 0 && group->parent != nullptr)
    group = group->parent;
  return group;
}

Place processors_in(hwloc_const_cpuset_t set) {
  Place place;
  for (int index = hwloc_bitmap_first(set); index >= 0; index = hwloc_bitmap_next(set, index))
    place.push_back(index);
  return place;
}

}  // namespace

std::vector<Place> places_for(int threads, const std::string& made_up) {
  const Topology topology = load_topology(made_up);
  if (!topology || hwloc_get_nbobjs_by_type(topology.get(), HWLOC_OBJ_PU) != threads) return {};
  std::vector<Place> places;
  places.reserve(threads);
  for (int thread = 0; thread < threads; ++thread)
    places.push_back(
        processors_in(group_of(hwloc_get_obj_by_type(topology.get(), HWLOC_OBJ_PU, thread))->cpuset));
  if (places.front() == places.back()) places.clear();
  return places;
}

// A group, and not a core, so that the system can still move a worker out of a loader's way.
void keep_in_place(ThreadPool& pool) {
  // So few share a cache, and reading the topology takes some milliseconds.
  constexpr int kMostUnplaced = 4;
  if (pool.size() <= kMostUnplaced) return;
  const std::vector<Place> places = places_for(pool.size());
  for (int thread = 1; thread < std::ssize(places); ++thread) {
    cpu_set_t set;
    CPU_ZERO(&set);
    for (const int processor : places[thread]) CPU_SET(processor, &set);
    pthread_setaffinity_np(pool.handle(thread), sizeof set, &set);  // if refused, it runs anywhere
  }
}

}  // namespace resnet::cpu
