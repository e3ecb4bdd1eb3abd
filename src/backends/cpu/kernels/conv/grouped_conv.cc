// Groups that are narrower than a block are bundled, as many as fit in one. Each bundle is then an ordinary
// convolution, whose kernel has the groups' kernels on its diagonal and zeros elsewhere.
#include "backends/cpu/kernels/conv/grouped_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/conv/algorithm.h"
#include "backends/cpu/kernels/conv/direct_conv.h"

namespace resnet::cpu {
namespace {

struct Bundle {
  Convolution conv;  ///< without groups
  int64_t first_channel = 0, first_filter = 0;
  Buffer* kernel = nullptr;
};

std::vector<Bundle> bundles_of(Plan& plan, const Convolution& conv) {
  const int64_t groups = conv.window.groups;
  const int64_t channels = conv.channels / groups;
  const int64_t filters = conv.filters / groups;
  const int64_t together = std::max<int64_t>(1, kBlock / std::min(channels, filters));
  std::vector<Bundle> bundles;
  for (int64_t first = 0; first < groups; first += together) {
    Convolution dense = conv;
    dense.channels = channels * std::min(together, groups - first);
    dense.filters = filters * std::min(together, groups - first);
    dense.window.groups = 1;
    bundles.push_back(
        {dense, first * channels, first * filters, plan.allocate(dense.depth() * dense.filters)});
  }
  return bundles;
}

// Calls `visit(grouped, bundled, count)` with the two places of each run of weights.
template <class Visit>
void for_each_diagonal_run(const Convolution& conv, const Bundle& bundle, const Visit& visit) {
  const int64_t channels = conv.channels / conv.window.groups;
  const int64_t filters = conv.filters / conv.window.groups;
  for (int64_t row = 0; row < bundle.conv.depth(); ++row) {
    const int64_t tap = row / bundle.conv.channels;
    const int64_t filter = row % bundle.conv.channels / channels * filters;
    visit((tap * channels + row % channels) * conv.filters + bundle.first_filter + filter,
          row * bundle.conv.filters + filter, filters);
  }
}

std::vector<Bundle> add_bundled_kernels(Plan& plan, const Convolution& conv, Buffer* kernel) {
  std::vector<Bundle> bundles = bundles_of(plan, conv);
  Step step = {.kernel = "pack weights", .reads = {kernel}, .tasks = std::ssize(bundles)};
  for (const Bundle& bundle : bundles) step.writes.push_back(bundle.kernel);
  step.run = [=](int64_t task, float*) {
    float* to = bundles[task].kernel->data;
    std::fill_n(to, bundles[task].kernel->size, 0.0F);
    for_each_diagonal_run(conv, bundles[task], [&](int64_t grouped, int64_t bundled, int64_t count) {
      std::copy_n(kernel->data + grouped, count, to + bundled);
    });
  };
  plan.add(std::move(step));
  return bundles;
}

Correlation forward_of(const Bundle& bundle) {
  Correlation c = forward_correlation(bundle.conv, bundle.kernel, nullptr);
  c.first_channel = bundle.first_channel;
  c.first_filter = bundle.first_filter;
  return c;
}

// One step with the tasks of all. They take turns, since bundles read the same rows.
Step side_by_side(std::vector<Step> steps) {
  Step all = {.kernel = steps[0].kernel, .sweep = steps[0].sweep};
  const int64_t count = std::ssize(steps);
  for (const Step& step : steps) {
    all.reads.insert(all.reads.end(), step.reads.begin(), step.reads.end());
    all.writes.insert(all.writes.end(), step.writes.begin(), step.writes.end());
    all.tasks = std::max(all.tasks, count * step.tasks);
    all.scratch = std::max(all.scratch, step.scratch);
    all.flops += step.flops;
  }
  std::ranges::sort(all.reads);
  all.reads.erase(std::ranges::unique(all.reads).begin(), all.reads.end());
  all.run = [steps = std::move(steps), count](int64_t task, float* scratch) {
    const Step& step = steps[task % count];
    if (task / count < step.tasks) step.run(task / count, scratch);
  };
  return all;
}

// One bundle has too little work for the threads, so the bundles' like steps, from `first` on, become one.
void merge_like_steps(Plan& plan, int64_t first) {
  std::vector<Step> added(plan.steps.begin() + first, plan.steps.end());
  plan.steps.resize(first);
  while (!added.empty()) {
    const std::string kernel = added[0].kernel;
    const auto like =
        std::ranges::stable_partition(added, [&](const Step& step) { return step.kernel != kernel; });
    plan.add(like.size() == 1 ? like[0] : side_by_side({like.begin(), like.end()}));
    added.erase(like.begin(), like.end());
  }
}

void add_sweeps(Plan& plan, const std::string& name, const Convolution& conv,
                const std::vector<Correlation>& sweeps, const Source& x, Sink& y) {
  const int64_t first_step = std::ssize(plan.steps);
  add_direct_correlation(plan, name, micro_kernel_for(plan, conv.dtype), sweeps, x, y);
  merge_like_steps(plan, first_step);
}

}  // namespace

void add_grouped_convolution(Plan& plan, const std::string& name, const Convolution& conv, const Source& x,
                             Buffer* kernel, Buffer* filter_scale, Sink& y) {
  std::vector<Correlation> sweeps;
  for (const Bundle& bundle :
       add_bundled_kernels(plan, conv, add_scaled_filters(plan, conv, kernel, filter_scale)))
    sweeps.push_back(forward_of(bundle));
  add_sweeps(plan, name, conv, sweeps, x, y);
}

void add_grouped_input_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                const Source& dy, Buffer* kernel, Sink& dx) {
  std::vector<Correlation> sweeps;
  for (const Bundle& bundle : add_bundled_kernels(plan, conv, kernel)) {
    for (Correlation phase : backward_correlations(bundle.conv, bundle.kernel)) {
      phase.first_channel = bundle.first_filter;
      phase.first_filter = bundle.first_channel;
      sweeps.push_back(phase);
    }
  }
  add_sweeps(plan, name, conv, sweeps, dy, dx);
}

void add_grouped_kernel_gradient(Plan& plan, const std::string& name, const Convolution& conv,
                                 const Source& dy, const Source& x, Buffer* dkernel) {
  const std::vector<Bundle> bundles = bundles_of(plan, conv);
  Step step = {.kernel = "conv kernel gradient total", .writes = {dkernel}, .tasks = std::ssize(bundles)};
  const int64_t first_step = std::ssize(plan.steps);
  for (const Bundle& bundle : bundles) {
    add_direct_kernel_gradient(plan, name, micro_kernel_for(plan, conv.dtype), forward_of(bundle), dy, x,
                               bundle.kernel);
    step.reads.push_back(bundle.kernel);
  }
  merge_like_steps(plan, first_step);
  step.run = [=](int64_t task, float*) {
    for_each_diagonal_run(conv, bundles[task], [&](int64_t grouped, int64_t bundled, int64_t count) {
      std::copy_n(bundles[task].kernel->data + bundled, count, dkernel->data + grouped);
    });
  };
  plan.add(std::move(step));
}

}  // namespace resnet::cpu
