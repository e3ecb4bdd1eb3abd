// Layer norm over [rows, channels]. A task takes a run of rows, and works out each row's statistics while the
// row is in the nearest cache, so that none are stored.
#include "backends/cpu/kernels/layer_norm.h"

#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/simd/normalize.h"

namespace resnet::cpu {
namespace {

Range all_rows(const LayerNorm& norm) { return {0, norm.x->size / norm.channels}; }

int64_t task_count(const Plan& plan, const LayerNorm& norm) {
  return plan.tasks_for(all_rows(norm).size(), ceil_div(kLeastTaskElements, norm.channels));
}

NormRows rows_of(const LayerNorm& norm, Range rows) {
  return {norm.x->data + rows.begin * norm.channels, rows.size(), norm.channels,
          static_cast<float>(norm.epsilon)};
}

}  // namespace

void add_layer_norm(Plan& plan, const LayerNorm& norm, Buffer* gamma, Buffer* beta, Buffer* y) {
  const int64_t tasks = task_count(plan, norm);
  plan.add({.kernel = "layer norm",
            .reads = {norm.x, gamma, beta},
            .writes = {y},
            .tasks = tasks,
            .overwritable = {norm.x},
            .run = [=](int64_t task, float*) {
              const Range own = all_rows(norm).piece(task, tasks);
              normalize_rows(rows_of(norm, own), gamma->data, beta->data,
                             y->data + own.begin * norm.channels);
            }});
}

void add_layer_norm_input_gradient(Plan& plan, const LayerNorm& norm, Buffer* dy, Buffer* gamma, Sink& dx) {
  constexpr int64_t kStripRows = 8;
  const int64_t stride = whole_blocks(norm.channels);
  Step step = {.kernel = "layer norm input gradient",
               .reads = {norm.x, dy, gamma},
               .tasks = task_count(plan, norm),
               .scratch = kStripRows * stride};
  declare(plan, step, dx, step.tasks);
  step.run = [=](int64_t part, float* scratch) {
    const Range own = all_rows(norm).piece(part, dx.parts);
    const Range channels = {0, norm.channels};
    clear_sums(dx, part, channels);
    for (int64_t row = own.begin; row < own.end; row += kStripRows) {
      const Range strip = {row, std::min(row + kStripRows, own.end)};
      input_gradient_of_rows(rows_of(norm, strip), dy->data + row * norm.channels, gamma->data, scratch,
                             stride);
      finish_rows(dx, part, {row, strip.size()}, channels, scratch, stride);
    }
  };
  plan.add(std::move(step));
}

void add_layer_norm_gamma_gradient(Plan& plan, const LayerNorm& norm, Buffer* dy, Buffer* dgamma) {
  const GradientCopies layout = {.depth = 1, .filters = norm.channels, .parts = task_count(plan, norm)};
  Buffer* copies = plan.allocate(layout.size());
  plan.add({.kernel = "layer norm gamma gradient",
            .reads = {norm.x, dy},
            .writes = {copies},
            .tasks = layout.parts,
            .run = [=](int64_t part, float*) {
              const Range own = all_rows(norm).piece(part, layout.parts);
              float* sums = copies->data + layout.offset(part, layout.panel(0), 0);
              std::fill_n(sums, whole_blocks(norm.channels), 0.0F);
              add_gamma_gradient_of_rows(rows_of(norm, own), dy->data + own.begin * norm.channels, sums);
            }});
  add_gradient_total(plan, layout, copies, dgamma);
}

}  // namespace resnet::cpu
