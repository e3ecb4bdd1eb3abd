#include "app/commands/bench_scaling.h"

#include <fmt/core.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "core/machine.h"
#include "core/thread_model.h"

namespace resnet {
namespace {

double work_of(const KernelProfile& kernel) {
  double seconds = 0;
  for (const KernelProfile::Task& task : kernel.tasks) seconds += task.seconds;
  return seconds;
}

}  // namespace

ModelledScaling::ModelledScaling(const std::vector<KernelProfile>& for_one,
                                 const std::vector<KernelProfile>& for_many, int threads)
    : threads_(threads) {
  for (const KernelProfile& kernel : for_one) needed_ += work_of(kernel);
  for (auto first = for_many.begin(); first != for_many.end(); ++loops_) {
    const auto end = std::ranges::find(first + 1, for_many.end(), false, &KernelProfile::joins_previous);
    add_loop({first, end});
    first = end;
  }
}

// A loop's losses are charged to the kernel that has its longest task.
void ModelledScaling::add_loop(std::span<const KernelProfile> kernels) {
  std::vector<double> times;
  double work = 0, longest = -1;
  const KernelProfile* slowest = kernels.data();
  for (const KernelProfile& kernel : kernels) {
    work += work_of(kernel);
    bytes_ += kernel.bytes;
    for (const auto& [place, seconds] : kernel.tasks) {
      times.resize(std::max<int64_t>(std::ssize(times), place + 1));
      times[place] = seconds;
      if (seconds > longest) slowest = &kernel;
      longest = std::max(longest, seconds);
    }
  }
  const ModelledLoop loop = model_loop(times, threads_);
  work_ += work;
  for (Idleness* idle : {&idle_, &idle_by_kernel_[slowest->kernel]}) {
    idle->waiting += loop.running * threads_ - work;
    idle->handover += loop.handover * threads_;
  }
}

void ModelledScaling::print() const {
  constexpr size_t kKernelsShown = 8;
  print_line(
      fmt::format("Modelled on {} threads: {:.0f}% efficient; a step would take {:.2f} ms, in {} loops.",
                  threads_, 100 * share_of(needed_), step_seconds() * 1e3, loops_));
  print_line(
      fmt::format("That leaves out memory's bandwidth: a step's kernels read and write {}, or {:.0f} GB/s.",
                  format_bytes(static_cast<int64_t>(bytes_)), bytes_ / step_seconds() / 1e9));
  print_line(
      fmt::format("Cutting the work so finely adds {:.1f}% of the time. The rest is lost between tasks:",
                  100 * share_of(work_ - needed_)));
  print_line(fmt::format("\n{:56}{:>12}{:>12}", "Kernel", "waiting", "handovers"));
  const auto print_row = [&](const std::string& name, const Idleness& idle) {
    print_line(fmt::format("{:56}{:11.1f}%{:11.1f}%", name, 100 * share_of(idle.waiting),
                           100 * share_of(idle.handover)));
  };
  std::vector<std::pair<std::string, Idleness>> kinds(idle_by_kernel_.begin(), idle_by_kernel_.end());
  std::ranges::sort(kinds, std::greater(), [](const auto& kind) { return kind.second.seconds(); });
  kinds.resize(std::min(kinds.size(), kKernelsShown));
  for (const auto& [name, idle] : kinds) print_row(name, idle);
  print_row("whole step", idle_);
}

OrderedJson ModelledScaling::json() const {
  return {{"modelled_threads", threads_},
          {"modelled_efficiency", share_of(needed_)},
          {"modelled_step_seconds", step_seconds()},
          {"bytes_per_step", bytes_},
          {"lost_to",
           {{"extra_work", share_of(work_ - needed_)},
            {"waiting", share_of(idle_.waiting)},
            {"handovers", share_of(idle_.handover)}}},
          {"synthetic", true}};
}

}  // namespace resnet
