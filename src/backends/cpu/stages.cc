#include "backends/cpu/stages.h"

#include <algorithm>
#include <cmath>
#include <map>
#include <numbers>
#include <unordered_map>

namespace resnet::cpu {
namespace {

// The last stages that read and wrote each piece of memory.
class Uses {
 public:
  int64_t earliest_stage(const Step& step) {
    int64_t last = -1;
    for (const Buffer* buffer : step.reads) last = std::max(last, of(buffer).written);
    for (const Buffer* buffer : step.writes) last = std::max({last, of(buffer).written, of(buffer).read});
    // Or its result could not take over their memory.
    for (const Buffer* buffer : step.overwritable) {
      if (buffer->home == Buffer::Home::Arena) last = std::max(last, of(buffer).read);
    }
    return last + 1;
  }

  void add(const Step& step) {
    for (const Buffer* buffer : step.reads) of(buffer).read = std::max(of(buffer).read, step.stage);
    for (const Buffer* buffer : step.writes) of(buffer).written = step.stage;
  }

 private:
  struct Use {
    int64_t read = -1, written = -1;
  };

  // A variable's next value is another Buffer in the same memory.
  Use& of(const Buffer* buffer) {
    return buffer->home == Buffer::Home::Variable ? variables_[buffer->variable] : buffers_[buffer];
  }

  std::map<std::string, Use> variables_;
  std::unordered_map<const Buffer*, Use> buffers_;
};

}  // namespace

void assign_stages(std::span<Step> steps, int threads, int64_t first_stage) {
  // Further back, a result would wait too long in memory, and out of the caches.
  constexpr int64_t kMostStagesBack = 2;
  constexpr int64_t kEnoughTasksPerThread = 4;
  const int64_t enough_tasks = threads == 1 ? 0 : kEnoughTasksPerThread * threads;
  Uses uses;
  std::vector<int64_t> tasks;  // by stage
  int64_t first_open = 0;
  for (Step& step : steps) {
    const int64_t last = std::ssize(tasks) - 1;
    int64_t wanted = last + 1;
    if (step.tasks < enough_tasks) {
      wanted = last - kMostStagesBack;
    } else if (last >= 0 && tasks[last] < enough_tasks) {
      wanted = last;
    }
    step.stage = step.collective ? last + 1 : std::max({wanted, first_open, uses.earliest_stage(step)});
    if (step.collective) first_open = step.stage + 1;
    if (step.stage > last) tasks.push_back(0);
    tasks[step.stage] += step.tasks;
    uses.add(step);
  }
  std::ranges::stable_sort(steps, {}, &Step::stage);
  for (Step& step : steps) step.stage += first_stage;
}

Stage::Stage(std::span<const Step> all) : steps(all) {
  std::multimap<double, Task> by_place;
  // Steps of one task each are spread over the threads by the golden ratio.
  double phase = 0.5;
  for (const Step& step : steps) {
    for (int64_t index = 0; index < step.tasks; ++index)
      by_place.emplace((static_cast<double>(index) + phase) / static_cast<double>(step.tasks),
                       Task{&step, index});
    phase = std::fmod(phase + std::numbers::phi, 1);
  }
  for (const auto& [place, task] : by_place) tasks.push_back(task);
}

std::vector<Stage> stages_of(std::span<const Step> steps) {
  std::vector<Stage> stages;
  for (auto first = steps.begin(); first != steps.end();) {
    const auto end = std::ranges::upper_bound(first, steps.end(), first->stage, {}, &Step::stage);
    stages.emplace_back(std::span(first, end));
    first = end;
  }
  return stages;
}

}  // namespace resnet::cpu
