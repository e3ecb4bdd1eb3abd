// Convolution as a product of matrices, with results = batch * rows * columns and depth = taps * channels.
// Patches and weights take the micro-kernel's operand type. blocking.cc chooses the sizes.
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
//       load dy[slab, filters], and pack neighbouring results into lanes
//       for each slice of depth
//         gather patches[slab, slice], and pack them likewise
//         the run's copy of dkernel[slice, filters] += patches^T dy
//   A second step adds up the copies.
#include "backends/cpu/kernels/conv/direct_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/conv/blocking.h"
#include "backends/cpu/kernels/conv/packed_weights.h"
#include "backends/cpu/kernels/conv/patches.h"
#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/kernels/row_steps.h"
#include "backends/cpu/simd/runs.h"

namespace resnet::cpu {
namespace {

// Calls `visit(rows, offset)` for the output rows that `results` fill.
template <class Visit>
void for_each_output_run(const Correlation& c, Range results, const Visit& visit) {
  if (c.grid_step == 1) return visit(Rows{results.begin, results.size()}, 0);
  for_each_run(c, results, [&](int64_t image, int64_t y, Range columns, int64_t offset) {
    const int64_t row = (image * c.output_height + c.grid_top + y * c.grid_step) * c.output_width;
    visit(Rows{row + c.grid_left + columns.begin * c.grid_step, columns.size(), c.grid_step}, offset);
  });
}

std::vector<Correlation> padded_for(const MicroKernel& kernel, std::vector<Correlation> phases) {
  for (Correlation& c : phases) c.depth_unit = kernel.depth_unit;
  return phases;
}

class DirectCorrelation {
 public:
  DirectCorrelation(Plan& plan, const MicroKernel& kernel, const std::vector<Correlation>& phases)
      : kernel_(&kernel),
        phases_(padded_for(kernel, phases)),
        blocking_(direct_blocking(plan, kernel, phases_)) {
    for (const Correlation& c : phases_) weights_.emplace_back(plan, c, kernel);
  }

  const DirectBlocking& blocking() const { return blocking_; }

  void declare(Step& step) const {
    for (const PackedWeights& weights : weights_) weights.declare(step);
    for (const Correlation& c : phases_)
      step.reads.insert(step.reads.end(), {c.outside, c.sum_starts, c.sum_scales});
  }

  void run(const Source& x, const Sink& y, int64_t task, float* scratch) const {
    const int64_t part = task / blocking_.filter_parts;
    const Range filters = Range{0, y.channels}.piece(task % blocking_.filter_parts, blocking_.filter_parts,
                                                     blocking_.filter_unit);
    const Range slabs = Range{0, blocking_.slabs}.piece(part, blocking_.result_parts);
    clear_sums(y, part, filters);
    for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
      for (size_t phase = 0; phase < phases_.size(); ++phase) {
        const Correlation& c = phases_[phase];
        const auto results_of = [&](int64_t index) {
          return Range{0, c.results()}.piece(index, blocking_.slabs, kernel_->tile_rows);
        };
        const Range own = {std::max<int64_t>(filters.begin - c.first_filter, 0),
                           std::min(filters.end - c.first_filter, c.filters)};
        if (own.size() <= 0) continue;
        // The first phase reads nearly all that the others do.
        const Range next = c.is_first_phase() && slab + 1 < slabs.end ? results_of(slab + 1) : Range{};
        run_slab(phase, x, y, part, results_of(slab), next, own, scratch);
      }
    }
  }

 private:
  struct Patches {
    const float* lanes;
    int64_t stride;
  };

  Patches patches_of(const Correlation& c, const Source& x, Range results, float* scratch) const {
    const int64_t depth = kernel_->lanes(c.padded_depth());
    // A stored input is its own patches, unless its rows would crowd one set of the cache.
    const bool is_operand = x.kind == Source::Kind::Plain && x.x->element == kernel_->operand;
    const bool rows_are_patches = c.pointwise() && x.channels == c.depth() && c.depth() == c.padded_depth();
    if (is_operand && rows_are_patches && depth <= blocking_.slice_depth)
      return {x.x->data + results.begin * depth, depth};
    gather_patches(c, x, results, {0, c.depth()}, {kernel_->operand, scratch},
                   blocking_.patch_stride * values_in_lane(kernel_->operand));
    return {scratch, blocking_.patch_stride};
  }

  void multiply(size_t phase, Patches patches, int64_t rows, Range chunk, float* sums,
                Lookahead& lookahead) const {
    const Correlation& c = phases_[phase];
    const PackedWeights& weights = weights_[phase];
    const MicroKernel& kernel = weights.kernel_for(chunk);
    const int64_t depth = weights.depth();
    const int64_t slices = ceil_div(depth, blocking_.slice_depth);
    lookahead.spread_over(rows * depth * whole_blocks(chunk.size()));
    for (int64_t i = 0; i < slices; ++i) {
      const Range slice = Range{0, depth}.piece(i, slices, kBlock);
      Product product = {.rows = rows,
                         .depth = slice.size(),
                         .blocks = ceil_div(chunk.size(), kBlock),
                         .a = patches.lanes + slice.begin,
                         .a_row = patches.stride,
                         .b = weights.block(chunk.begin) + slice.begin * kBlock,
                         .b_block = depth * kBlock,
                         .c = sums,
                         .c_row = blocking_.sum_stride,
                         .accumulate = i > 0};
      if (c.sum_scales != nullptr && i + 1 == slices) {
        product.starts = c.sum_starts->data_as<int32_t>() + chunk.begin;
        product.scales = c.sum_scales->data + chunk.begin;
      }
      kernel.multiply(product, lookahead);
    }
  }

  void run_slab(size_t phase, const Source& x, const Sink& y, int64_t part, Range results, Range next,
                Range filters, float* scratch) const {
    const Correlation& c = phases_[phase];
    if (results.size() == 0) return;
    // A phase of a strided layer's gradient may have no taps.
    const bool has_taps = c.depth() > 0;
    const Patches patches = has_taps ? patches_of(c, x, results, scratch) : Patches{};
    float* sums = scratch + blocking_.slab_rows * blocking_.patch_stride;
    if (!has_taps) std::fill_n(sums, results.size() * blocking_.sum_stride, 0.0F);

    Lookahead lookahead;
    const int64_t chunks = ceil_div(filters.size(), blocking_.chunk_filters);
    for (int64_t i = 0; i < chunks; ++i) {
      const Range chunk = filters.piece(i, chunks, kBlock);
      if (has_taps) {
        lookahead.clear();
        if (blocking_.looks_ahead) {
          for_each_output_run(c, results,
                              [&](Rows rows, int64_t) { lookahead.add(y, rows, c.in_output(chunk)); });
          look_ahead_to_patches(c, x, next.piece(i, chunks), {0, c.depth()}, lookahead);
        }
        multiply(phase, patches, results.size(), chunk, sums, lookahead);
      }
      for_each_output_run(c, results, [&](Rows rows, int64_t offset) {
        finish_rows(y, part, rows, c.in_output(chunk), sums + offset * blocking_.sum_stride,
                    blocking_.sum_stride);
      });
    }
  }

  const MicroKernel* kernel_;
  std::vector<Correlation> phases_;
  DirectBlocking blocking_;
  std::vector<PackedWeights> weights_;  // by phase
};

class DirectKernelGradient {
 public:
  DirectKernelGradient(const Plan& plan, const MicroKernel& kernel, const Correlation& c)
      : kernel_(&kernel), c_(c), blocking_(direct_gradient_blocking(plan, kernel, c)) {}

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
    const int64_t blocks = ceil_div(filters.size(), kBlock);
    float* patches = scratch + blocking_.dy_size;

    Lookahead lookahead;
    for (int64_t i = 0; i < slabs; ++i) {
      const Range slab = results.piece(i, slabs);
      const Range next = i + 1 < slabs ? results.piece(i + 1, slabs) : Range{};
      load_rows(dy, {slab.begin, slab.size()}, c_.in_output(filters), scratch, kBlock,
                blocking_.dy_block_stride);
      for (int64_t block = 0; block < blocks; ++block)
        pack_in_place(scratch + block * blocking_.dy_block_stride, kBlock, slab.size(), kBlock);
      const int64_t lanes = kernel_->lanes(slab.size());
      for (int64_t j = 0; j < slices; ++j) {
        const Range slice = depth.piece(j, slices, blocking_.depth_unit);
        gather_patches(c_, x, slab, slice, patches, blocking_.patch_stride);
        pack_in_place(patches, blocking_.patch_stride, slab.size(), slice.size());
        lookahead.clear();
        const bool last_slice = j + 1 == slices;
        const Range next_slice = depth.piece(last_slice ? 0 : j + 1, slices, blocking_.depth_unit);
        look_ahead_to_patches(c_, x, last_slice ? next : slab, next_slice, lookahead);
        const Range share = next.piece(j, slices);
        lookahead.add(dy, {share.begin, share.size()}, c_.in_output(filters));
        lookahead.spread_over(lanes * slice.size() * blocks * kBlock);
        kernel_->multiply({.rows = slice.size(),
                           .depth = lanes,
                           .blocks = blocks,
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
  void pack_in_place(float* rows, int64_t stride, int64_t count, int64_t width) const {
    pack_lanes(kernel_->operand, rows, stride, count, width, rows, stride);
  }

  const MicroKernel* kernel_;
  Correlation c_;
  DirectGradientBlocking blocking_;
};

}  // namespace

void add_direct_correlation(Plan& plan, const std::string& name, const MicroKernel& kernel,
                            const std::vector<Correlation>& phases, const Source& x, Sink& y) {
  const DirectCorrelation direct(plan, kernel, phases);
  Step step = {.kernel = name,
               .tasks = direct.blocking().tasks(),
               .scratch = direct.blocking().scratch(),
               .sweep = Step::Sweep::Correlation};
  for (const Correlation& phase : phases) step.flops += phase.flops();
  direct.declare(step);
  declare(step, x);
  declare(plan, step, y, direct.blocking().result_parts);
  step.run = [direct, x, y](int64_t task, float* scratch) { direct.run(x, y, task, scratch); };
  plan.add(std::move(step));
}

void add_direct_kernel_gradient(Plan& plan, const std::string& name, const MicroKernel& kernel,
                                const Correlation& forward, const Source& dy, const Source& x,
                                Buffer* dkernel) {
  add_summed_gradient(plan, name, DirectKernelGradient(plan, kernel, forward), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
