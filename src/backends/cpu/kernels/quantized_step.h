#pragma once

#include "backends/cpu/kernels/blocking.h"
#include "backends/cpu/kernels/quantized_conv.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {

/// Adds a kernel's step that packs the weights, and the one that convolves.
template <class Kernel>
void add_quantized_kernel(Plan& plan, const std::string& name, const Kernel& kernel, double flops,
                          const QuantizedOperands& in, Sink& y) {
  const Step packing = kernel.packing();
  plan.add(packing);
  Step step = {.kernel = name,
               .reads = packing.writes,
               .tasks = kernel.blocking().tasks(),
               .scratch = kernel.blocking().scratch,
               .flops = flops};
  step.reads.insert(step.reads.end(), {in.levels, in.filter_scale});
  declare(plan, step, y, kernel.blocking().result_parts);
  step.run = [kernel, y](int64_t task, float* scratch) {
    const QuantizedTasks& b = kernel.blocking();
    const int64_t part = task / b.filter_parts;
    const Range filters = Range{0, y.channels}.piece(task % b.filter_parts, b.filter_parts, kBlock);
    const Range slabs = Range{0, b.slabs}.piece(part, b.result_parts);
    clear_sums(y, part, filters);
    for (int64_t slab = slabs.begin; slab < slabs.end; ++slab)
      kernel.run_slab(y, part, Range{0, b.rows}.piece(slab, b.slabs, b.row_unit), filters, scratch);
  };
  plan.add(std::move(step));
}

}  // namespace resnet::cpu
