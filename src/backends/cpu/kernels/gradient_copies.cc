#include "backends/cpu/kernels/gradient_copies.h"

#include "backends/cpu/simd/arrays.h"

namespace resnet::cpu {

void add_gradient_total(Plan& plan, const GradientCopies& layout, Buffer* copies, Buffer* dkernel) {
  const int64_t tasks = std::min(layout.depth, plan.tasks_for(copies->size, 2 * kLeastTaskElements));
  const auto run = [=](int64_t task, float*) {
    const Range rows = Range{0, layout.depth}.piece(task, tasks);
    for (int64_t index = 0; index < layout.panels; ++index) {
      const Range panel = layout.panel(index);
      for (int64_t part = 0; part < layout.parts; ++part) {
        for (int64_t row = rows.begin; row < rows.end; ++row) {
          const float* copy = copies->data + layout.offset(part, panel, row);
          float* total = dkernel->data + row * layout.filters + panel.begin;
          if (part == 0) {
            std::copy_n(copy, panel.size(), total);
          } else {
            reduce_into(Op::ReduceSum, copy, total, panel.size());
          }
        }
      }
    }
  };
  plan.add({.kernel = "conv kernel gradient total",
            .reads = {copies},
            .writes = {dkernel},
            .tasks = tasks,
            .run = run});
}

}  // namespace resnet::cpu
