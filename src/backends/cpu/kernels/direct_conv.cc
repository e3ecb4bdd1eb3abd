// Convolution as a product of matrices, with results = batch * rows * columns and depth = taps * channels.
// blocking.cc chooses the sizes.
//
// Forward, and the input's gradient:  y[results, filters] = patches[results, depth] weights[depth, filters]
//   task: a run of slabs, and a range of filters
//     for each slab of results, and each phase of the stride or bundle of groups
//       gather patches[slab, depth] from the Source
//       for each chunk of filters
//         for each slice of depth:  sums[slab, chunk] += patches[slab, slice] weights[slice, chunk]
//         pass the sums through the Sink
//
// The kernel's gradient:  dkernel[depth, filters] = patches^T[depth, results] dy[results, filters]
//   task: a run of results, a range of filters, and a range of depth
//     for each slab of results
//       load dy[slab, filters]
//       for each slice of depth
//         gather patches[slab, slice]
//         the run's copy of dkernel[slice, filters] += patches^T dy
//   A second step adds up the copies.
#include "backends/cpu/kernels/direct_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/blocking.h"
#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/kernels/patches.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {
namespace {

// Packs the taps as [block of filters][depth][kBlock], the order in which products read them.
Buffer* add_packed_taps(Plan& plan, const Correlation& c) {
  if (c.depth() == 0) return nullptr;
  const int64_t blocks = ceil_div(c.filters, kBlock);
  Buffer* packed = plan.allocate(blocks * c.depth() * kBlock);
  const int64_t tasks = std::min(blocks, plan.tasks_for(packed->size, kLeastTaskElements));
  plan.add({.kernel = "pack weights",
            .reads = {c.taps.weights, c.taps.filter_scale},
            .writes = {packed},
            .tasks = tasks,
            .run = [=](int64_t task, float*) {
              constexpr int64_t kChannelsAtOnce = 64;
              const Range own = Range{0, blocks}.piece(task, tasks);
              for (int64_t tap = 0; tap < c.taps_high * c.taps_wide; ++tap) {
                for (int64_t first = 0; first < c.channels; first += kChannelsAtOnce) {
                  const Range channels = {first, std::min(c.channels, first + kChannelsAtOnce)};
                  for (int64_t block = own.begin; block < own.end; ++block) {
                    c.read_taps(tap / c.taps_wide, tap % c.taps_wide, channels, block * kBlock,
                                packed->data + (block * c.depth() + tap * c.channels + first) * kBlock);
                  }
                }
              }
            }});
  return packed;
}

// Calls `visit(rows, offset)` for the output rows that `results` fill.
template <class Visit>
void for_each_output_run(const Correlation& c, Range results, const Visit& visit) {
  if (c.grid_step == 1) return visit(Rows{results.begin, results.size()}, 0);
  for_each_run(c, results, [&](int64_t image, int64_t y, Range columns, int64_t offset) {
    const int64_t row = (image * c.output_height + c.grid_top + y * c.grid_step) * c.output_width;
    visit(Rows{row + c.grid_left + columns.begin * c.grid_step, columns.size(), c.grid_step}, offset);
  });
}

class DirectCorrelation {
 public:
  DirectCorrelation(Plan& plan, std::vector<Correlation> phases)
      : phases_(std::move(phases)), blocking_(direct_blocking(plan, phases_)) {
    for (const Correlation& c : phases_) packed_.push_back(add_packed_taps(plan, c));
  }

  const DirectBlocking& blocking() const { return blocking_; }
  const std::vector<Buffer*>& packed() const { return packed_; }

  void run(const Source& x, const Sink& y, int64_t task, float* scratch) const {
    const int64_t part = task / blocking_.filter_parts;
    const Range filters =
        Range{0, y.channels}.piece(task % blocking_.filter_parts, blocking_.filter_parts, kBlock);
    const Range slabs = Range{0, blocking_.slabs}.piece(part, blocking_.result_parts);
    clear_sums(y, part, filters);
    for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
      for (size_t phase = 0; phase < phases_.size(); ++phase) {
        const Correlation& c = phases_[phase];
        const Range all = {0, c.results()};
        const Range own = {std::max<int64_t>(filters.begin - c.first_filter, 0),
                           std::min(filters.end - c.first_filter, c.filters)};
        if (own.size() <= 0) continue;
        // The first phase reads nearly all that the others do.
        const Range next = c.is_first_phase() && slab + 1 < slabs.end
                               ? all.piece(slab + 1, blocking_.slabs, kTileRows)
                               : Range{};
        run_slab(phase, x, y, part, all.piece(slab, blocking_.slabs, kTileRows), next, own, scratch);
      }
    }
  }

 private:
  void run_slab(size_t phase, const Source& x, const Sink& y, int64_t part, Range results, Range next,
                Range filters, float* scratch) const {
    const Correlation& c = phases_[phase];
    const int64_t depth = c.depth();
    if (results.size() == 0) return;
    float* sums = scratch + blocking_.slab_rows * blocking_.patch_stride;
    // A stored input is its own patches, unless its rows would crowd one set of the cache.
    const bool in_place = c.pointwise() && x.kind == Source::Kind::Plain && x.channels == depth &&
                          depth <= blocking_.slice_depth;
    const float* patches = in_place ? x.x->data + results.begin * depth : scratch;
    if (depth > 0 && !in_place) gather_patches(c, x, results, {0, depth}, scratch, blocking_.patch_stride);
    if (depth == 0) std::fill_n(sums, results.size() * blocking_.sum_stride, 0.0F);

    Lookahead lookahead;
    const int64_t chunks = ceil_div(filters.size(), blocking_.chunk_filters);
    const int64_t slices = ceil_div(depth, blocking_.slice_depth);
    for (int64_t i = 0; i < chunks; ++i) {
      const Range chunk = filters.piece(i, chunks, kBlock);
      lookahead.clear();
      if (depth > 0) {
        for_each_output_run(c, results,
                            [&](Rows rows, int64_t) { lookahead.add(y, rows, c.in_output(chunk)); });
        look_ahead_to_patches(c, x, next.piece(i, chunks), {0, depth}, lookahead);
      }
      lookahead.spread_over(results.size() * depth * whole_blocks(chunk.size()));
      for (int64_t j = 0; j < slices; ++j) {
        const Range slice = Range{0, depth}.piece(j, slices, kBlock);
        multiply({.rows = results.size(),
                  .depth = slice.size(),
                  .blocks = ceil_div(chunk.size(), kBlock),
                  .a = patches + slice.begin,
                  .a_row = in_place ? depth : blocking_.patch_stride,
                  .b = packed_[phase]->data + chunk.begin * depth + slice.begin * kBlock,
                  .b_block = depth * kBlock,
                  .c = sums,
                  .c_row = blocking_.sum_stride,
                  .accumulate = j > 0},
                 lookahead);
      }
      for_each_output_run(c, results, [&](Rows rows, int64_t offset) {
        finish_rows(y, part, rows, c.in_output(chunk), sums + offset * blocking_.sum_stride,
                    blocking_.sum_stride);
      });
    }
  }

  std::vector<Correlation> phases_;
  DirectBlocking blocking_;
  std::vector<Buffer*> packed_;  // by phase
};

class DirectKernelGradient {
 public:
  DirectKernelGradient(const Plan& plan, const Correlation& c)
      : c_(c), blocking_(direct_gradient_blocking(plan, c)) {}

  GradientCopies copies() const {
    return {c_.depth(), c_.filters, blocking_.result_parts, blocking_.filter_parts};
  }
  int64_t tasks() const { return blocking_.tasks(); }
  int64_t scratch() const { return blocking_.scratch(); }

  void run(const Source& dy, const Source& x, float* sums, int64_t task, float* scratch) const {
    const int64_t filter_part = task % blocking_.filter_parts;
    const int64_t depth_part = task / blocking_.filter_parts % blocking_.depth_parts;
    const int64_t part = task / blocking_.filter_parts / blocking_.depth_parts;
    const Range filters = copies().panel(filter_part);
    const Range depth = Range{0, c_.depth()}.piece(depth_part, blocking_.depth_parts, blocking_.depth_unit);
    const Range results = Range{0, c_.results()}.piece(part, blocking_.result_parts);
    const int64_t slabs = ceil_div(results.size(), blocking_.slab_rows);
    const int64_t slices = ceil_div(depth.size(), blocking_.slice_depth);
    float* patches = scratch + blocking_.dy_size;

    Lookahead lookahead;
    for (int64_t i = 0; i < slabs; ++i) {
      const Range slab = results.piece(i, slabs);
      const Range next = i + 1 < slabs ? results.piece(i + 1, slabs) : Range{};
      load_rows(dy, {slab.begin, slab.size()}, c_.in_output(filters), scratch, kBlock,
                blocking_.dy_block_stride);
      for (int64_t j = 0; j < slices; ++j) {
        const Range slice = depth.piece(j, slices, blocking_.depth_unit);
        gather_patches(c_, x, slab, slice, patches, blocking_.patch_stride);
        lookahead.clear();
        const bool last_slice = j + 1 == slices;
        const Range next_slice = depth.piece(last_slice ? 0 : j + 1, slices, blocking_.depth_unit);
        look_ahead_to_patches(c_, x, last_slice ? next : slab, next_slice, lookahead);
        const Range share = next.piece(j, slices);
        lookahead.add(dy, {share.begin, share.size()}, c_.in_output(filters));
        lookahead.spread_over(slab.size() * slice.size() * whole_blocks(filters.size()));
        multiply({.rows = slice.size(),
                  .depth = slab.size(),
                  .blocks = ceil_div(filters.size(), kBlock),
                  .a = patches,
                  .a_row = 1,
                  .a_depth = blocking_.patch_stride,
                  .b = scratch,
                  .b_block = blocking_.dy_block_stride,
                  .c = sums + copies().offset(part, filters, slice.begin),
                  .c_row = whole_blocks(filters.size()),
                  .accumulate = i > 0},
                 lookahead);
      }
    }
  }

 private:
  Correlation c_;
  DirectGradientBlocking blocking_;
};

}  // namespace

void add_direct_correlation(Plan& plan, const std::string& name, const std::vector<Correlation>& phases,
                            const Source& x, Sink& y) {
  const DirectCorrelation kernel(plan, phases);
  Step step = {.kernel = name,
               .reads = kernel.packed(),
               .tasks = kernel.blocking().tasks(),
               .scratch = kernel.blocking().scratch(),
               .sweep = Step::Sweep::Correlation};
  for (const Correlation& phase : phases) step.flops += phase.flops();
  declare(step, x);
  declare(plan, step, y, kernel.blocking().result_parts);
  step.run = [kernel, x, y](int64_t task, float* scratch) { kernel.run(x, y, task, scratch); };
  plan.add(std::move(step));
}

void add_direct_kernel_gradient(Plan& plan, const std::string& name, const Correlation& forward,
                                const Source& dy, const Source& x, Buffer* dkernel) {
  add_summed_gradient(plan, name, DirectKernelGradient(plan, forward), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
