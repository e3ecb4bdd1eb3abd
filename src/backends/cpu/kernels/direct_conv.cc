#include "backends/cpu/kernels/direct_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/kernels/patches.h"
#include "backends/cpu/kernels/row_steps.h"

namespace resnet::cpu {
namespace {

// Sizes in floats or rows, measured on caches of 32 and 512 KiB.
constexpr int64_t kCachedWeights = 65536;
constexpr int64_t kSlabFloats = 8192;
constexpr int64_t kSumFloats = 12288;
constexpr int64_t kDepthAtOnce = 512;
constexpr int64_t kRowsWhenFew = 100;
constexpr int64_t kGradientFilters = 512;
constexpr int64_t kGradientDepth = 128;
constexpr int64_t kGradientSlabFloats = 32768;
constexpr int64_t kResultsForACopy = 1500;

// Packs the taps as [block of filters][depth][kBlock], the order in which products read them.
Buffer* add_packed_taps(Plan& plan, const Correlation& c) {
  if (c.depth() == 0) return nullptr;
  const int64_t blocks = ceil_div(c.filters, kBlock);
  Buffer* packed = plan.allocate(blocks * c.depth() * kBlock);
  const int64_t tasks = std::min(blocks, plan.tasks_for(packed->size, 16384));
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

// A task takes a run of slabs and a range of filters. A slab is a few dozen results: its patches are gathered
// once, then multiplied and finished one chunk of filters at a time.
class DirectCorrelation {
 public:
  DirectCorrelation(Plan& plan, std::vector<Correlation> phases) : phases_(std::move(phases)) {
    int64_t depth = 1;
    for (const Correlation& c : phases_) {
      packed_.push_back(add_packed_taps(plan, c));
      depth = std::max(depth, c.depth());
    }
    const Correlation& c = phases_[0];  // no phase has more results
    const int64_t filters = whole_blocks(c.filters);
    // Weights that do not stay in the second-level cache need taller slabs to pay for each pass over them.
    const int64_t least_rows = depth * filters > kCachedWeights ? 48 : 24;
    const int64_t rows = std::clamp<int64_t>(kSlabFloats / std::max(depth, filters), least_rows, 192);
    slabs_ = std::max<int64_t>(1, c.results() / round_up(rows, kTileRows));
    const auto most_tasks = std::max<int64_t>(1, static_cast<int64_t>(c.flops() / 1e6));
    parts_ = plan.tasks_for(slabs_, ceil_div(slabs_, most_tasks));
    slabs_ = ceil_div(slabs_, parts_) * parts_;
    if (slabs_ < 2 * plan.threads) {
      // With few results the threads share out the filters, so that each weight is fetched once.
      filter_parts_ = std::clamp<int64_t>(std::min(filters / 32, most_tasks), 1, plan.threads);
      if (filter_parts_ == plan.threads) slabs_ = parts_ = ceil_div(c.results(), kRowsWhenFew);
    }
    slab_rows_ = round_up(ceil_div(c.results(), slabs_), kTileRows) + kTileRows;
    chunk_ = std::clamp<int64_t>(whole_blocks(kSumFloats / slab_rows_), 64, std::max<int64_t>(filters, 64));
    patch_stride_ = patch_stride(depth);
    sum_stride_ = skewed_stride(std::min(chunk_, filters));
  }

  int64_t parts() const { return parts_; }
  int64_t tasks() const { return parts_ * filter_parts_; }
  int64_t scratch() const { return slab_rows_ * (patch_stride_ + sum_stride_); }
  const std::vector<Buffer*>& packed() const { return packed_; }

  void run(const Source& x, const Sink& y, int64_t task, float* scratch) const {
    const int64_t part = task / filter_parts_;
    const Range filters = Range{0, y.channels}.piece(task % filter_parts_, filter_parts_, kBlock);
    const Range slabs = Range{0, slabs_}.piece(part, parts_);
    clear_sums(y, part, filters);
    for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
      for (size_t phase = 0; phase < phases_.size(); ++phase) {
        const Range all = {0, phases_[phase].results()};
        // The first phase reads nearly all that the others do.
        const Range next =
            phase == 0 && slab + 1 < slabs.end ? all.piece(slab + 1, slabs_, kTileRows) : Range{};
        run_slab(phase, x, y, part, all.piece(slab, slabs_, kTileRows), next, filters, scratch);
      }
    }
  }

 private:
  void run_slab(size_t phase, const Source& x, const Sink& y, int64_t part, Range results, Range next,
                Range filters, float* scratch) const {
    const Correlation& c = phases_[phase];
    const int64_t depth = c.depth();
    if (results.size() == 0) return;
    float* sums = scratch + slab_rows_ * patch_stride_;
    // A stored input is its own patches, unless its rows would crowd one set of the cache.
    const bool in_place = c.pointwise() && x.kind == Source::Kind::Plain && depth <= kDepthAtOnce;
    const float* patches = in_place ? x.x->data + results.begin * depth : scratch;
    if (depth > 0 && !in_place) gather_patches(c, x, results, {0, depth}, scratch, patch_stride_);
    if (depth == 0) std::fill_n(sums, results.size() * sum_stride_, 0.0F);

    Lookahead lookahead;
    const int64_t chunks = ceil_div(filters.size(), chunk_);
    const int64_t slices = ceil_div(depth, kDepthAtOnce);
    for (int64_t i = 0; i < chunks; ++i) {
      const Range chunk = filters.piece(i, chunks, kBlock);
      lookahead.clear();
      if (depth > 0) {
        for_each_output_run(c, results, [&](Rows rows, int64_t) { lookahead.add(y, rows, chunk); });
        look_ahead_to_patches(c, x, next.piece(i, chunks), {0, depth}, lookahead);
      }
      lookahead.spread_over(results.size() * depth * whole_blocks(chunk.size()));
      for (int64_t j = 0; j < slices; ++j) {
        const Range slice = Range{0, depth}.piece(j, slices, kBlock);
        multiply({.rows = results.size(),
                  .depth = slice.size(),
                  .blocks = ceil_div(chunk.size(), kBlock),
                  .a = patches + slice.begin,
                  .a_row = in_place ? depth : patch_stride_,
                  .b = packed_[phase]->data + chunk.begin * depth + slice.begin * kBlock,
                  .b_block = depth * kBlock,
                  .c = sums,
                  .c_row = sum_stride_,
                  .accumulate = j > 0},
                 lookahead);
      }
      for_each_output_run(c, results, [&](Rows rows, int64_t offset) {
        finish_rows(y, part, rows, chunk, sums + offset * sum_stride_, sum_stride_);
      });
    }
  }

  std::vector<Correlation> phases_;
  std::vector<Buffer*> packed_;
  int64_t slabs_ = 1, parts_ = 1, filter_parts_ = 1;
  int64_t slab_rows_ = 0, chunk_ = 0, patch_stride_ = 0, sum_stride_ = 0;
};

// dkernel = patches^T dy. A task takes a run of results and a rectangle of the gradient. For each slab of
// results it loads dy once, and gathers the patches one slice of their columns at a time.
class DirectKernelGradient {
 public:
  DirectKernelGradient(const Plan& plan, const Correlation& c) : c_(c), unit_(patch_column_unit(c)) {
    filter_parts_ = ceil_div(c.filters, kGradientFilters);
    // Each run of results costs a copy of the gradient, which must stay small beside its products.
    const int64_t wanted = 8 * plan.threads;
    parts_ = std::min(plan.tasks_for(c.results(), kResultsForACopy), ceil_div(wanted, filter_parts_));
    const int64_t most_depth_parts = std::max<int64_t>(1, c.depth() / std::max<int64_t>(unit_, 128));
    depth_parts_ = std::min(most_depth_parts, ceil_div(2 * plan.threads, parts_ * filter_parts_));
    const int64_t filters = whole_blocks(ceil_div(c.filters, filter_parts_)) + kBlock;
    slice_ = round_up(std::min(c.depth(), kGradientDepth), unit_);
    slab_rows_ = std::clamp<int64_t>(kGradientSlabFloats / (filters + slice_), 128, 256);
    dy_size_ = filters / kBlock * skewed_stride(slab_rows_ * kBlock);
  }

  GradientCopies copies() const { return {c_.depth(), c_.filters, parts_, filter_parts_}; }
  int64_t tasks() const { return parts_ * filter_parts_ * depth_parts_; }
  int64_t scratch() const { return dy_size_ + slab_rows_ * patch_stride(slice_); }

  void run(const Source& dy, const Source& x, float* sums, int64_t task, float* scratch) const {
    const int64_t part = task / (filter_parts_ * depth_parts_);
    const Range filters = copies().panel(task % filter_parts_);
    const Range depth = Range{0, c_.depth()}.piece(task / filter_parts_ % depth_parts_, depth_parts_, unit_);
    const Range results = Range{0, c_.results()}.piece(part, parts_);
    const int64_t slabs = ceil_div(results.size(), slab_rows_);
    const int64_t slices = ceil_div(depth.size(), slice_);
    const int64_t dy_block = skewed_stride(slab_rows_ * kBlock);
    const int64_t stride = patch_stride(slice_);
    float* patches = scratch + dy_size_;

    Lookahead lookahead;
    for (int64_t i = 0; i < slabs; ++i) {
      const Range slab = results.piece(i, slabs);
      const Range next = i + 1 < slabs ? results.piece(i + 1, slabs) : Range{};
      load_rows(dy, {slab.begin, slab.size()}, filters, scratch, kBlock, dy_block);
      for (int64_t j = 0; j < slices; ++j) {
        const Range slice = depth.piece(j, slices, unit_);
        gather_patches(c_, x, slab, slice, patches, stride);
        lookahead.clear();
        look_ahead_to_patches(c_, x, j + 1 < slices ? slab : next,
                              depth.piece((j + 1) % slices, slices, unit_), lookahead);
        const Range share = next.piece(j, slices);
        lookahead.add(dy, {share.begin, share.size()}, filters);
        lookahead.spread_over(slab.size() * slice.size() * whole_blocks(filters.size()));
        multiply({.rows = slice.size(),
                  .depth = slab.size(),
                  .blocks = ceil_div(filters.size(), kBlock),
                  .a = patches,
                  .a_row = 1,
                  .a_depth = stride,
                  .b = scratch,
                  .b_block = dy_block,
                  .c = sums + copies().offset(part, filters, slice.begin),
                  .c_row = whole_blocks(filters.size()),
                  .accumulate = i > 0},
                 lookahead);
      }
    }
  }

 private:
  Correlation c_;
  int64_t unit_;
  int64_t parts_ = 1, filter_parts_ = 1, depth_parts_ = 1;
  int64_t slab_rows_ = 0, slice_ = 0, dy_size_ = 0;
};

}  // namespace

void add_direct_correlation(Plan& plan, const std::string& name, const std::vector<Correlation>& phases,
                            const Source& x, Sink& y) {
  const DirectCorrelation kernel(plan, phases);
  Step step = {
      .kernel = name, .reads = kernel.packed(), .tasks = kernel.tasks(), .scratch = kernel.scratch()};
  for (const Correlation& phase : phases) step.flops += phase.flops();
  declare(step, x);
  declare(plan, step, y, kernel.parts());
  step.run = [kernel, x, y](int64_t task, float* scratch) { kernel.run(x, y, task, scratch); };
  plan.add(std::move(step));
}

void add_direct_kernel_gradient(Plan& plan, const std::string& name, const Correlation& forward,
                                const Source& dy, const Source& x, Buffer* dkernel) {
  add_summed_gradient(plan, name, DirectKernelGradient(plan, forward), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
