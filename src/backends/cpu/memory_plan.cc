#include "backends/cpu/memory_plan.h"

#include <algorithm>
#include <unordered_map>

namespace resnet::cpu {
namespace {

bool in_arena(const Buffer* buffer) { return buffer->home == Buffer::Home::Arena; }

size_t move_cache_steps_first(Plan& plan) {
  for (const Step& step : plan.steps) {
    if (step.collective || std::ranges::any_of(step.reads, in_arena)) continue;
    for (Buffer* buffer : step.writes) buffer->home = Buffer::Home::Cache;
  }
  const auto fills_cache = [](const Step& step) {
    return !step.collective && step.writes[0]->home == Buffer::Home::Cache;
  };
  return std::stable_partition(plan.steps.begin(), plan.steps.end(), fills_cache) - plan.steps.begin();
}

int64_t pack_in_order(Plan& plan, Buffer::Home home) {
  int64_t size = 0;
  for (Buffer& buffer : plan.buffers) {
    if (buffer.home != home) continue;
    buffer.offset = size;
    size += buffer.footprint();
  }
  return size;
}

int64_t pack_arena(Plan& plan, const Ports& ports, int64_t start) {
  const auto steps = std::ssize(plan.steps);
  std::unordered_map<Buffer*, int64_t> last_use;
  for (int64_t index = 0; index < steps; ++index) {
    for (Buffer* buffer : plan.steps[index].writes) last_use[buffer] = index;
    for (Buffer* buffer : plan.steps[index].reads) last_use[buffer] = index;
  }
  for (const auto& [name, buffer] : ports.outputs) last_use[buffer] = steps;

  std::vector<Lifetime> lifetimes;
  std::unordered_map<Buffer*, size_t> lifetime_of;
  const auto begin_life = [&](Buffer* buffer, int64_t first) {
    lifetime_of[buffer] = lifetimes.size();
    lifetimes.push_back({buffer->footprint(), first, last_use[buffer]});
  };
  for (const auto& [name, buffer] : ports.inputs) begin_life(buffer, -1);
  for (int64_t index = 0; index < steps; ++index) {
    const Step& step = plan.steps[index];
    for (Buffer* result : step.writes) {
      if (!in_arena(result)) continue;
      const auto dying = std::ranges::find_if(step.overwritable, [&](Buffer* buffer) {
        const bool same_layout = buffer->size == result->size && buffer->element == result->element;
        return in_arena(buffer) && same_layout && result == step.writes[0] && last_use[buffer] == index;
      });
      if (dying == step.overwritable.end()) {
        begin_life(result, index);
      } else {
        lifetime_of[result] = lifetime_of.at(*dying);
        lifetimes[lifetime_of[result]].last = last_use[result];
      }
    }
  }
  const int64_t size = pack_lifetimes(lifetimes);
  // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): each is set on its own
  for (const auto& [buffer, lifetime] : lifetime_of) buffer->offset = start + lifetimes[lifetime].offset;
  return start + size;
}

}  // namespace

// Largest first, each at the lowest offset that is free for all its life.
int64_t pack_lifetimes(std::vector<Lifetime>& lifetimes) {
  std::vector<Lifetime*> order;
  order.reserve(lifetimes.size());
  for (Lifetime& lifetime : lifetimes) order.push_back(&lifetime);
  std::ranges::stable_sort(order, std::greater(), &Lifetime::size);
  std::vector<Lifetime> placed;  // by offset
  int64_t size = 0;
  for (Lifetime* next : order) {
    next->offset = 0;
    for (const Lifetime& other : placed) {
      if (other.last < next->first || other.first > next->last) continue;
      if (next->offset + next->size <= other.offset) break;
      next->offset = std::max(next->offset, other.offset + other.size);
    }
    placed.insert(std::ranges::upper_bound(placed, next->offset, {}, &Lifetime::offset), *next);
    size = std::max(size, next->offset + next->size);
  }
  return size;
}

MemoryPlan plan_memory(Plan& plan, const Ports& ports) {
  MemoryPlan memory;
  if (plan.caches_weights) memory.cache_steps = move_cache_steps_first(plan);
  for (const Step& step : plan.steps)
    memory.scratch = std::max(memory.scratch, padded_floats(step.scratch) * kFloatBytes);
  memory.cache = pack_in_order(plan, Buffer::Home::Cache);
  memory.constants = pack_in_order(plan, Buffer::Home::Constant);
  memory.arena = pack_arena(plan, ports, memory.scratch * plan.threads);
  return memory;
}

}  // namespace resnet::cpu
