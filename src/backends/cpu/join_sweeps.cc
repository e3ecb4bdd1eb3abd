#include "backends/cpu/join_sweeps.h"

#include <algorithm>

namespace resnet::cpu {
namespace {

using Buffers = std::vector<Buffer*>;
using Steps = std::vector<Step>;

// Less than this is still in the last cache when the second step begins.
constexpr int64_t kLeastSharedBytes = 8 << 20;
// Between the two come the total of the first one's copies, and the packing of each phase's weights.
constexpr int64_t kMostStepsBetween = 5;

bool contains(const Buffers& buffers, const Buffer* buffer) {
  return std::ranges::count(buffers, buffer) > 0;
}

bool reads_any(const Step& step, const Buffers& buffers) {
  return std::ranges::any_of(step.reads, [&](const Buffer* read) { return contains(buffers, read); });
}

bool worth_joining(const Plan& plan, const Step& first, const Step& second) {
  int64_t shared_bytes = 0;
  for (const Buffer* buffer : first.reads)
    shared_bytes += contains(second.reads, buffer) ? buffer->bytes() : 0;
  const bool splits_well = std::min(first.tasks, second.tasks) >= 4 * plan.threads;
  return shared_bytes >= kLeastSharedBytes && splits_well;
}

Step joined(const Step& first, Step second) {
  const int64_t tasks = std::min(first.tasks, second.tasks);
  Step step = second;
  step.kernel = first.kernel + " and input gradient";
  step.reads.insert(step.reads.end(), first.reads.begin(), first.reads.end());
  step.writes.insert(step.writes.end(), first.writes.begin(), first.writes.end());
  std::erase_if(step.overwritable, [&](const Buffer* buffer) { return contains(first.reads, buffer); });
  step.tasks = tasks;
  step.scratch = std::max(first.scratch, second.scratch);
  step.flops += first.flops;
  step.run = [first, second = std::move(second), tasks](int64_t task, float* scratch) {
    for (const Step* each : {&first, &second}) {
      const Range own = Range{0, each->tasks}.piece(task, tasks);
      for (int64_t index = own.begin; index < own.end; ++index) each->run(index, scratch);
    }
  };
  return step;
}

}  // namespace

void join_sweeps(Plan& plan) {
  Steps& steps = plan.steps;
  for (size_t first = 0; first < steps.size(); ++first) {
    if (steps[first].sweep != Step::Sweep::KernelGradient) continue;
    // Of the steps between, those that wait for the first go after both, and the others before.
    Steps before, after;
    Buffers late = steps[first].writes;
    const size_t end = std::min(steps.size(), first + kMostStepsBetween + 2);
    size_t second = first + 1;
    for (; second < end && steps[second].sweep == Step::Sweep::None && !steps[second].collective; ++second) {
      const Step& step = steps[second];
      const bool waits = reads_any(step, late);
      if (waits) late.insert(late.end(), step.writes.begin(), step.writes.end());
      (waits ? after : before).push_back(step);
    }
    if (second == end || steps[second].sweep != Step::Sweep::Correlation || reads_any(steps[second], late) ||
        !worth_joining(plan, steps[first], steps[second]))
      continue;
    Steps replacement = std::move(before);
    replacement.push_back(joined(steps[first], steps[second]));
    replacement.insert(replacement.end(), after.begin(), after.end());
    const auto at = [&](size_t index) { return steps.begin() + static_cast<ptrdiff_t>(index); };
    steps.erase(at(first), at(second + 1));
    steps.insert(at(first), replacement.begin(), replacement.end());
  }
}

}  // namespace resnet::cpu
