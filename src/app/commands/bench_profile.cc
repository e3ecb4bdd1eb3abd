#include "app/commands/bench_profile.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/console.h"
#include "core/error.h"

namespace resnet {
namespace {

void print_kernel_heading(const char* second_column) {
  print_line(fmt::format("\n{:40}{:30}{:>10}{:>8}{:>10}{:>8}", "Kernel", second_column, "ms", "share",
                         "GFLOP/s", "GB/s"));
}

void print_kernel(const KernelProfile& k, double step_seconds) {
  print_line(fmt::format("{:40}{:30}{:10.2f}{:7.1f}%{:10.0f}{:8.1f}", k.kernel, printable(k.scope),
                         k.seconds * 1e3, 100 * k.seconds / step_seconds, k.flops / k.seconds / 1e9,
                         k.bytes / k.seconds / 1e9));
}

void add_kernel(KernelProfile& total, const KernelProfile& kernel) {
  total.seconds += kernel.seconds;
  total.flops += kernel.flops;
  total.bytes += kernel.bytes;
}

}  // namespace

double median(std::vector<double> values) {
  std::ranges::sort(values);
  return (values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2;
}

std::vector<KernelProfile> median_run(const std::vector<std::vector<KernelProfile>>& runs) {
  std::vector<KernelProfile> kernels = runs.at(0);
  if (kernels.empty())
    fail(
        "this device does not show its kernels; leave out --profile and --model_threads, or use --device "
        "cpu");
  const auto median_of = [&](const auto& seconds_in) {
    std::vector<double> times(runs.size());
    std::ranges::transform(runs, times.begin(), seconds_in);
    return median(std::move(times));
  };
  for (size_t k = 0; k < kernels.size(); ++k) {
    kernels[k].seconds = median_of([&](const auto& run) { return run[k].seconds; });
    for (size_t t = 0; t < kernels[k].tasks.size(); ++t)
      kernels[k].tasks[t].seconds = median_of([&](const auto& run) { return run[k].tasks[t].seconds; });
  }
  return kernels;
}

StepProfile::StepProfile(const std::vector<std::vector<KernelProfile>>& runs,
                         std::optional<DevicePeaks> peaks)
    : kernels_(median_run(runs)), peaks_(peaks) {}

void StepProfile::print() const {
  KernelProfile step = {.kernel = "whole step"};
  std::vector<KernelProfile> kinds;
  for (const KernelProfile& kernel : kernels_) {
    auto kind = std::ranges::find(kinds, kernel.kernel, &KernelProfile::kernel);
    if (kind == kinds.end()) kind = kinds.insert(kind, {.kernel = kernel.kernel});
    add_kernel(*kind, kernel);
    add_kernel(step, kernel);
  }
  print_kernel_heading("Layer");
  for (const KernelProfile& kernel : kernels_) {
    if (kernel.seconds >= step.seconds / 1000) print_kernel(kernel, step.seconds);
  }
  std::ranges::sort(kinds, std::greater(), &KernelProfile::seconds);
  print_kernel_heading("");
  for (const KernelProfile& kind : kinds) print_kernel(kind, step.seconds);
  print_kernel(step, step.seconds);
  if (peaks_) {
    print_line(fmt::format("{:88}{:10.0f}{:8.1f}", "this machine's measured peaks",
                           peaks_->flops_per_second / 1e9, peaks_->bytes_per_second / 1e9));
  }
  print_line("\nGFLOP/s counts the plain algorithm's operations, so Winograd's can pass the peak.");
}

OrderedJson StepProfile::json() const {
  OrderedJson json;
  if (peaks_) {
    json["peak_flops_per_second"] = peaks_->flops_per_second;
    json["peak_bytes_per_second"] = peaks_->bytes_per_second;
  }
  for (const KernelProfile& k : kernels_) {
    json["kernels"].push_back({{"kernel", k.kernel},
                               {"layer", k.scope},
                               {"tasks", k.tasks.size()},
                               {"seconds", k.seconds},
                               {"flops", k.flops},
                               {"bytes", k.bytes}});
  }
  return json;
}

}  // namespace resnet
