#include "backends/cpu/memory_plan.h"

#include <algorithm>
#include <map>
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

int64_t scratch_bytes(const Stage& stage) {
  return padded_floats(std::ranges::max_element(stage.steps, {}, &Step::scratch)->scratch) * kFloatBytes;
}

class ArenaPlanner {
 public:
  ArenaPlanner(std::vector<Stage>& stages, const Ports& ports) : stages_(stages) {
    for (const Stage& stage : stages) {
      for (const Step& step : stage.steps) {
        for (const Buffer* buffer : step.writes) last_use_[buffer] = step.stage;
        for (const Buffer* buffer : step.reads) last_use_[buffer] = step.stage;
      }
    }
    for (const auto& [name, buffer] : ports.outputs) last_use_[buffer] = std::ssize(stages);
    for (const auto& [name, buffer] : ports.inputs) begin_life(buffer, -1);
    for (const Stage& stage : stages) {
      for (const Step& step : stage.steps) add_results(stage, step);
    }
  }

  /// Returns the arena's size.
  int64_t pack(int threads) {
    // Scratch memory that fits a core's cache is always in one place, so that it is still there. More takes
    // room only during its stage.
    constexpr int64_t kMostLastingScratch = 2 << 20;
    int64_t lasting = 0;
    std::map<Stage*, size_t> own_scratch;
    for (Stage& stage : stages_) {
      stage.scratch_stride = scratch_bytes(stage);
      if (stage.scratch_stride <= kMostLastingScratch) {
        lasting = std::max(lasting, stage.scratch_stride);
      } else {
        own_scratch[&stage] = lifetimes_.size();
        lifetimes_.push_back({stage.scratch_stride * threads, stage.steps[0].stage, stage.steps[0].stage});
      }
    }
    const int64_t start = lasting * threads;
    const int64_t size = pack_lifetimes(lifetimes_);
    for (Stage& stage : stages_) {
      if (own_scratch.contains(&stage)) {
        stage.scratch_offset = start + lifetimes_[own_scratch[&stage]].offset;
      } else {
        stage.scratch_stride = lasting;
      }
    }
    // NOLINTNEXTLINE(bugprone-nondeterministic-pointer-iteration-order): each is set on its own
    for (const auto& [buffer, lifetime] : lifetime_of_) buffer->offset = start + lifetimes_[lifetime].offset;
    return start + size;
  }

 private:
  void begin_life(Buffer* buffer, int64_t first) {
    lifetime_of_[buffer] = lifetimes_.size();
    lifetimes_.push_back({buffer->footprint(), first, last_use_[buffer]});
  }

  bool dies_in(const Stage& stage, const Step& step, const Buffer* buffer) {
    const auto also_reads = [&](const Step& other) {
      return &other != &step && std::ranges::count(other.reads, buffer) > 0;
    };
    return in_arena(buffer) && last_use_[buffer] == step.stage &&
           std::ranges::none_of(stage.steps, also_reads);
  }

  void add_results(const Stage& stage, const Step& step) {
    for (Buffer* result : step.writes) {
      if (!in_arena(result)) continue;
      const auto dying = std::ranges::find_if(step.overwritable, [&](const Buffer* buffer) {
        const bool same_layout = buffer->size == result->size && buffer->element == result->element;
        return same_layout && result == step.writes[0] && dies_in(stage, step, buffer);
      });
      if (dying == step.overwritable.end()) {
        begin_life(result, step.stage);
      } else {
        lifetime_of_[result] = lifetime_of_.at(*dying);
        lifetimes_[lifetime_of_[result]].last = last_use_[result];
      }
    }
  }

  std::vector<Stage>& stages_;
  std::unordered_map<const Buffer*, int64_t> last_use_;
  std::vector<Lifetime> lifetimes_;
  std::unordered_map<Buffer*, size_t> lifetime_of_;
};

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

MemoryPlan plan_memory(Plan& plan, const Ports& ports, int threads) {
  MemoryPlan memory;
  if (plan.caches_weights) memory.cache_stages = move_cache_steps_first(plan);
  const std::span<Step> steps = plan.steps;
  assign_stages(steps.first(memory.cache_stages), /*threads=*/1, 0);
  assign_stages(steps.subspan(memory.cache_stages), plan.threads, static_cast<int64_t>(memory.cache_stages));
  memory.stages = stages_of(steps);
  memory.cache = pack_in_order(plan, Buffer::Home::Cache);
  memory.constants = pack_in_order(plan, Buffer::Home::Constant);
  memory.arena = ArenaPlanner(memory.stages, ports).pack(threads);
  return memory;
}

}  // namespace resnet::cpu
