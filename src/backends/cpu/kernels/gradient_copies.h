#pragma once

#include <string>

#include "backends/cpu/kernels/conv/correlation.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {

/// Where tasks sum a kernel's gradient: one copy for each of `parts` runs of pixels, cut into `panels` ranges
/// of filters. Each panel is a dense matrix, because rows a power of two apart would share a few cache sets.
struct GradientCopies {
  int64_t depth = 0, filters = 0, parts = 1, panels = 1;

  int64_t size() const { return parts * depth * whole_blocks(filters); }
  Range panel(int64_t index) const { return Range{0, filters}.piece(index, panels, kBlock); }
  /// Rows are `whole_blocks(panel.size())` apart.
  int64_t offset(int64_t part, Range panel, int64_t row) const {
    return (part * whole_blocks(filters) + panel.begin) * depth + row * whole_blocks(panel.size());
  }
};

void add_gradient_total(Plan& plan, const GradientCopies& layout, Buffer* copies, Buffer* dkernel);

/// Runs an algorithm that fills its `copies()`, and adds them up.
template <class Summing>
void add_summed_gradient(Plan& plan, const std::string& name, const Summing& algorithm,
                         const Correlation& forward, const Source& dy, const Source& x, Buffer* dkernel) {
  const GradientCopies layout = algorithm.copies();
  Buffer* copies =
      layout.size() == dkernel->size && layout.panels == 1 ? dkernel : plan.allocate(layout.size());
  Step step = {.kernel = name,
               .writes = {copies},
               .tasks = algorithm.tasks(),
               .scratch = algorithm.scratch(),
               .flops = forward.flops(),
               .sweep = Step::Sweep::KernelGradient};
  declare(step, dy);
  declare(step, x);
  step.run = [=](int64_t task, float* scratch) { algorithm.run(dy, x, copies->data, task, scratch); };
  plan.add(std::move(step));
  if (copies != dkernel) add_gradient_total(plan, layout, copies, dkernel);
}

}  // namespace resnet::cpu
