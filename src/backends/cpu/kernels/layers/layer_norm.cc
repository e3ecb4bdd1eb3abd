// Layer norm over [rows, channels]. A task takes a run of rows, and works out each row's statistics while the
// row is in the nearest cache, so that none are stored.
#include "backends/cpu/kernels/layers/layer_norm.h"

#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/simd/normalize.h"
#include "backends/cpu/simd/runs.h"

namespace resnet::cpu {
namespace {

Range all_rows(const LayerNorm& norm) { return {0, norm.x->size / norm.channels}; }

int64_t task_count(const Plan& plan, const LayerNorm& norm) {
  constexpr int64_t kLeastTaskValues = kLeastTaskElements / 4;  // each is passed over several times
  return plan.tasks_for(all_rows(norm).size(), ceil_div(kLeastTaskValues, norm.channels));
}

// Operands that are not floats are converted a strip at a time, x at the start of scratch memory.
constexpr int64_t kStripRows = 8;

int64_t strip_size(const LayerNorm& norm) { return kStripRows * whole_blocks(norm.channels) + kBlock; }

const float* floats_in(const Buffer* tensor, const LayerNorm& norm, Range rows, float* scratch) {
  return as_floats(tensor->at(rows.begin * norm.channels), rows.size() * norm.channels, scratch);
}

// Calls `visit(strip, x)` for each strip of a task's rows.
template <class Visit>
void for_each_strip(const LayerNorm& norm, int64_t task, int64_t tasks, float* scratch, const Visit& visit) {
  const Range own = all_rows(norm).piece(task, tasks);
  for (int64_t row = own.begin; row < own.end; row += kStripRows) {
    const Range strip = {row, std::min(row + kStripRows, own.end)};
    visit(strip, NormRows{floats_in(norm.x, norm, strip, scratch), strip.size(), norm.channels,
                          static_cast<float>(norm.epsilon)});
  }
}

}  // namespace

void add_layer_norm(Plan& plan, const LayerNorm& norm, Buffer* gamma, Buffer* beta, Buffer* y) {
  const int64_t tasks = task_count(plan, norm);
  plan.add({.kernel = "layer norm",
            .reads = {norm.x, gamma, beta},
            .writes = {y},
            .tasks = tasks,
            .scratch = strip_size(norm),
            .overwritable = {norm.x},
            .run = [=](int64_t task, float* scratch) {
              for_each_strip(norm, task, tasks, scratch, [&](Range strip, const NormRows& x) {
                normalize_rows(x, gamma->data, beta->data, y->at(strip.begin * norm.channels));
              });
            }});
}

void add_layer_norm_input_gradient(Plan& plan, const LayerNorm& norm, Buffer* dy, Buffer* gamma, Sink& dx) {
  const int64_t stride = whole_blocks(norm.channels);
  Step step = {.kernel = "layer norm input gradient",
               .reads = {norm.x, dy, gamma},
               .tasks = task_count(plan, norm),
               .scratch = 3 * strip_size(norm)};
  declare(plan, step, dx, step.tasks);
  step.run = [=](int64_t part, float* scratch) {
    const Range channels = {0, norm.channels};
    float* dy_strip = scratch + strip_size(norm);
    float* dx_strip = dy_strip + strip_size(norm);
    clear_sums(dx, part, channels);
    for_each_strip(norm, part, dx.parts, scratch, [&](Range strip, const NormRows& x) {
      input_gradient_of_rows(x, floats_in(dy, norm, strip, dy_strip), gamma->data, dx_strip, stride);
      finish_rows(dx, part, {strip.begin, strip.size()}, channels, dx_strip, stride);
    });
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
            .scratch = 2 * strip_size(norm),
            .run = [=](int64_t part, float* scratch) {
              float* sums = copies->data + layout.offset(part, layout.panel(0), 0);
              std::fill_n(sums, whole_blocks(norm.channels), 0.0F);
              for_each_strip(norm, part, layout.parts, scratch, [&](Range strip, const NormRows& x) {
                add_gamma_gradient_of_rows(x, floats_in(dy, norm, strip, scratch + strip_size(norm)), sums);
              });
            }});
  add_gradient_total(plan, layout, copies, dgamma);
}

}  // namespace resnet::cpu
