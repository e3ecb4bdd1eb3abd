#include "backends/cpu/kernels/winograd_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/kernels/row_steps.h"
#include "backends/cpu/simd/product.h"
#include "backends/cpu/simd/winograd.h"

namespace resnet::cpu {
namespace {

// Measured on caches of 32 and 512 KiB, as are the slabs' lengths below.
constexpr int64_t kFiltersAtOnce = 128;
constexpr int64_t kGradientChannels = 128;
constexpr int64_t kGradientFilters = 256;
constexpr int64_t kTilesForACopy = 128;

// The tiles that cover a correlation's results, numbered row by row through the batch.
struct Tiling {
  Correlation c;
  int tile;
  int64_t down = ceil_div(c.rows, tile);
  int64_t across = ceil_div(c.columns, tile);

  int64_t count() const { return c.batch * down * across; }
  int64_t points() const { return winograd_points(tile); }

  // Calls `visit(row, offset)` for each TileRow of results among `tiles`; `offset` counts the tiles before
  // it.
  template <class Visit>
  void for_each_row(Range tiles, const Visit& visit) const {
    for (int64_t at = tiles.begin; at < tiles.end;) {
      const int64_t x = at % across;
      const int64_t y = at / across;
      const int64_t length = std::min({across - x, tiles.end - at, kLongestTileRow});
      visit(TileRow{tile, length, y / down, c.rows, c.columns, y % down * tile, x * tile}, at - tiles.begin);
      at += length;
    }
  }

  TileRow inputs_of(TileRow row) const {
    return {tile, row.count, row.image, c.height, c.width, row.top - c.top, row.left - c.left};
  }

  void transform(const Source& x, Range tiles, Range channels, Transformed to) const {
    for_each_row(tiles, [&](const TileRow& row, int64_t) {
      transform_inputs(x, inputs_of(row), channels, to);
      to.data += row.count * to.tile_stride;
    });
  }

  // The rows of a patch that the tiles above have not read.
  void look_ahead(const Source& x, Range tiles, Range channels, Lookahead& lookahead) const;
};

// Calls `visit(pixels, line)` for the lines of `row` among `lines` that lie inside the image.
template <class Visit>
void for_each_line(const TileRow& row, Range lines, int64_t overlap, const Visit& visit) {
  const int64_t left = std::max<int64_t>(row.left, 0);
  const int64_t count = std::min(row.left + row.count * row.tile + overlap, row.width) - left;
  const int64_t end = std::min(lines.end, row.height - row.top);
  for (int64_t line = std::max(lines.begin, -row.top); line < end && count > 0; ++line) {
    visit(Rows{(row.image * row.height + row.top + line) * row.width + left, count}, line);
  }
}

void Tiling::look_ahead(const Source& x, Range tiles, Range channels, Lookahead& lookahead) const {
  for_each_row(tiles, [&](const TileRow& row, int64_t) {
    for_each_line(inputs_of(row), {row.top == 0 ? 0 : 2, tile + 2}, 2,
                  [&](Rows pixels, int64_t) { lookahead.add(x, pixels, channels); });
  });
}

// A task takes a run of slabs of tiles and a range of filters. A slab's inputs are transformed once; then,
// one chunk of filters at a time, each point gets a product and the results are restored and finished.
class WinogradCorrelation {
 public:
  WinogradCorrelation(Plan& plan, int tile, const Correlation& c) : tiling_{c, tile} {
    const int64_t filters = whole_blocks(c.filters);
    // Wider layers have more weights to stream past each slab, so their slabs are longer.
    const int64_t wide = std::max(c.channels, c.filters);
    const int64_t tiles = wide <= 32 ? 16 : wide <= 128 ? 24 : 64;
    unit_ = tiles % tiling_.across == 0 ? tiling_.across : kTileRows;
    slabs_ = ceil_div(tiling_.count(), tiles);
    if (slabs_ < 2 * plan.threads) filter_parts_ = std::clamp<int64_t>(filters / 32, 1, plan.threads);
    parts_ = filter_parts_ > 1 ? slabs_ : plan.tasks_for(slabs_, 1);
    slab_tiles_ = ceil_div(ceil_div(tiling_.count(), unit_), slabs_) * unit_;
    chunk_ = std::min(filters, kFiltersAtOnce);
    input_stride_ = c.channels <= 64 ? whole_blocks(c.channels) : skewed_stride(c.channels);
    input_point_ = skewed_stride(slab_tiles_ * input_stride_);
    sum_point_ = skewed_stride(slab_tiles_ * chunk_);
    kernel_point_ = skewed_stride(filters * c.channels);
    add_transformed_kernel(plan);
  }

  Buffer* kernel() const { return kernel_; }
  int64_t parts() const { return parts_; }
  int64_t tasks() const { return parts_ * filter_parts_; }
  int64_t scratch() const {
    return tiling_.points() * (input_point_ + sum_point_) +
           kLongestTileRow * tiling_.tile * tiling_.tile * chunk_;
  }

  void run(const Source& x, const Sink& y, int64_t task, float* scratch) const {
    const int64_t part = task / filter_parts_;
    const Range filters = Range{0, y.channels}.piece(task % filter_parts_, filter_parts_, kBlock);
    const Range slabs = Range{0, slabs_}.piece(part, parts_);
    const Range all = {0, tiling_.count()};
    clear_sums(y, part, filters);
    for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
      const Range next = slab + 1 < slabs.end ? all.piece(slab + 1, slabs_, unit_) : Range{};
      run_slab(x, y, part, all.piece(slab, slabs_, unit_), next, filters, scratch);
    }
  }

 private:
  // [point][block of filters][channel][kBlock]
  void add_transformed_kernel(Plan& plan) {
    constexpr int64_t kChannelsAtOnce = 32;
    constexpr int64_t kTapStride = skewed_stride(kChannelsAtOnce * kBlock);
    const Correlation& c = tiling_.c;
    const int64_t blocks = ceil_div(c.filters, kBlock);
    kernel_ = plan.allocate(tiling_.points() * kernel_point_);
    const int64_t tasks = std::min(blocks, plan.tasks_for(kernel_->size, 32768));
    plan.add({.kernel = "transform weights",
              .reads = {c.taps.weights, c.taps.filter_scale},
              .writes = {kernel_},
              .tasks = tasks,
              .scratch = 9 * kTapStride,
              .run = [c, blocks, tasks, tile = tiling_.tile, kernel = kernel_, point = kernel_point_](
                         int64_t task, float* taps) {
                const Range own = Range{0, blocks}.piece(task, tasks);
                for (int64_t block = own.begin; block < own.end; ++block) {
                  for (int64_t first = 0; first < c.channels; first += kChannelsAtOnce) {
                    const Range channels = {first, std::min(c.channels, first + kChannelsAtOnce)};
                    for (int tap = 0; tap < 9; ++tap) {
                      c.read_taps(tap / 3, tap % 3, channels, block * kBlock, taps + tap * kTapStride);
                    }
                    transform_kernels(tile, taps, kTapStride, channels.size(),
                                      kernel->data + (block * c.channels + first) * kBlock, point);
                  }
                }
              }});
  }

  void run_slab(const Source& x, const Sink& y, int64_t part, Range tiles, Range next, Range filters,
                float* scratch) const {
    const int64_t channels = x.channels;
    const int tile = tiling_.tile;
    float* sums = scratch + tiling_.points() * input_point_;
    float* pixels = sums + tiling_.points() * sum_point_;
    tiling_.transform(x, tiles, {0, channels}, {scratch, input_point_, input_stride_, kBlock});

    Lookahead lookahead;
    const int64_t chunks = ceil_div(filters.size(), chunk_);
    for (int64_t i = 0; i < chunks; ++i) {
      const Range chunk = filters.piece(i, chunks, kBlock);
      const int64_t blocks = ceil_div(chunk.size(), kBlock);
      lookahead.clear();
      tiling_.for_each_row(tiles, [&](const TileRow& row, int64_t) {
        for_each_line(row, {0, tile}, 0, [&](Rows rows, int64_t) { lookahead.add(y, rows, chunk); });
      });
      tiling_.look_ahead(x, next.piece(i, chunks), {0, channels}, lookahead);
      lookahead.spread_over(tiling_.points() * tiles.size() * channels * blocks * kBlock);
      multiply({.rows = tiles.size(),
                .depth = channels,
                .blocks = blocks,
                .a = scratch,
                .a_row = input_stride_,
                .b = kernel_->data + chunk.begin * channels,
                .b_block = channels * kBlock,
                .c = sums,
                .c_row = chunk_,
                .repeats = tiling_.points(),
                .a_step = input_point_,
                .b_step = kernel_point_,
                .c_step = sum_point_},
               lookahead);
      tiling_.for_each_row(tiles, [&](const TileRow& row, int64_t offset) {
        const int64_t pixel = blocks * kBlock;
        const int64_t pitch = row.count * tile;
        restore_outputs(tile, row.count, blocks, {sums + offset * chunk_, sum_point_, chunk_, kBlock},
                        pixels);
        // Lines as wide as the image follow one another in both places.
        const int64_t together =
            row.left == 0 && pitch == row.width ? std::min<int64_t>(tile, row.height - row.top) : 1;
        for_each_line(row, {0, together > 1 ? 1 : tile}, 0, [&](Rows rows, int64_t line) {
          finish_rows(y, part, {rows.first, rows.count * together}, chunk, pixels + line * pitch * pixel,
                      pixel);
        });
      });
    }
  }

  Tiling tiling_;
  Buffer* kernel_ = nullptr;
  int64_t slabs_ = 1, parts_ = 1, filter_parts_ = 1, unit_ = 1, slab_tiles_ = 0, chunk_ = 0;
  int64_t input_stride_ = 0, input_point_ = 0, sum_point_ = 0, kernel_point_ = 0;
};

// At each point, the transformed kernel's gradient is inputs^T dy over all tiles. A task sums a run of tiles
// for a rectangle of channels and filters, and restores that to 3x3 taps at its end.
class WinogradKernelGradient {
 public:
  WinogradKernelGradient(const Plan& plan, const Correlation& c) : tiling_{c, 4} {
    channel_parts_ = ceil_div(c.channels, kGradientChannels);
    filter_parts_ = ceil_div(c.filters, kGradientFilters);
    parts_ = std::min(plan.tasks_for(tiling_.count(), kTilesForACopy),
                      ceil_div(4 * plan.threads, channel_parts_ * filter_parts_));
    const int64_t channels = ceil_div(ceil_div(c.channels, kBlock), channel_parts_) * kBlock;
    filters_ = ceil_div(ceil_div(c.filters, kBlock), filter_parts_) * kBlock;
    const int64_t wide = std::max(channels, filters_);
    slab_tiles_ = wide <= 32 ? 32 : wide <= 64 ? 64 : 128;
    input_stride_ = channels <= 32 ? channels : skewed_stride(channels);
    input_point_ = skewed_stride(slab_tiles_ * input_stride_);
    dy_point_ = skewed_stride(slab_tiles_ * filters_);
    sum_point_ = skewed_stride(channels * filters_);
  }

  // Each is written once, so one panel will do.
  GradientCopies copies() const { return {tiling_.c.depth(), tiling_.c.filters, parts_, 1}; }
  int64_t tasks() const { return parts_ * channel_parts_ * filter_parts_; }
  int64_t scratch() const { return tiling_.points() * (input_point_ + dy_point_ + sum_point_); }

  void run(const Source& dy, const Source& x, float* taps, int64_t task, float* scratch) const {
    const Correlation& c = tiling_.c;
    const int64_t part = task / (channel_parts_ * filter_parts_);
    const Range filters = Range{0, c.filters}.piece(task % filter_parts_, filter_parts_, kBlock);
    const Range channels =
        Range{0, c.channels}.piece(task / filter_parts_ % channel_parts_, channel_parts_, kBlock);
    const Range tiles = Range{0, tiling_.count()}.piece(part, parts_);
    const int64_t slabs = ceil_div(tiles.size(), slab_tiles_);
    const int64_t blocks = ceil_div(filters.size(), kBlock);
    float* gradients = scratch + tiling_.points() * input_point_;
    float* sums = gradients + tiling_.points() * dy_point_;

    Lookahead lookahead;
    for (int64_t i = 0; i < slabs; ++i) {
      const Range slab = tiles.piece(i, slabs);
      const Range next = i + 1 < slabs ? tiles.piece(i + 1, slabs) : Range{};
      tiling_.transform(x, slab, channels, {scratch, input_point_, input_stride_, kBlock});
      tiling_.for_each_row(slab, [&](const TileRow& row, int64_t offset) {
        transform_output_gradients(dy, row, filters,
                                   {gradients + offset * kBlock, dy_point_, kBlock, slab_tiles_ * kBlock});
      });
      lookahead.clear();
      tiling_.look_ahead(x, next, channels, lookahead);
      tiling_.for_each_row(next, [&](const TileRow& row, int64_t) {
        for_each_line(row, {0, row.tile}, 0, [&](Rows rows, int64_t) { lookahead.add(dy, rows, filters); });
      });
      lookahead.spread_over(tiling_.points() * slab.size() * channels.size() * blocks * kBlock);
      multiply({.rows = channels.size(),
                .depth = slab.size(),
                .blocks = blocks,
                .a = scratch,
                .a_row = 1,
                .a_depth = input_stride_,
                .b = gradients,
                .b_block = slab_tiles_ * kBlock,
                .c = sums,
                .c_row = filters_,
                .accumulate = i > 0,
                .repeats = tiling_.points(),
                .a_step = input_point_,
                .b_step = dy_point_,
                .c_step = sum_point_},
               lookahead);
    }
    const int64_t copy_stride = whole_blocks(c.filters);
    for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
      restore_kernel_gradients(sums + (channel - channels.begin) * filters_, sum_point_, blocks,
                               taps + copies().offset(part, {0, c.filters}, channel) + filters.begin,
                               c.channels * copy_stride);
    }
  }

 private:
  Tiling tiling_;
  int64_t parts_ = 1, channel_parts_ = 1, filter_parts_ = 1, slab_tiles_ = 0, filters_ = 0;
  int64_t input_stride_ = 0, input_point_ = 0, dy_point_ = 0, sum_point_ = 0;
};

}  // namespace

int winograd_tile(const Plan& plan, const Correlation& c) {
  if (c.taps_high != 3 || c.taps_wide != 3 || c.stride != 1 || c.grid_step != 1 || c.channels < 8) return 0;
  // Costs in multiply-adds for each pair of channel and filter. Fetching a weight from memory takes as long
  // as about 8 of them, and making it anew in each run about 24.
  const int64_t per_weight = plan.caches_weights ? 8 : 24;
  int best = 0;
  int64_t least = 9 * (c.results() + per_weight);
  for (int tile : {2, 4}) {
    const int64_t cost = winograd_points(tile) * (Tiling{c, tile}.count() * 5 / 4 + per_weight);
    if (cost < least) {
      best = tile;
      least = cost;
    }
  }
  return best;
}

void add_winograd_correlation(Plan& plan, const std::string& name, int tile, const Correlation& c,
                              const Source& x, Sink& y) {
  const WinogradCorrelation kernel(plan, tile, c);
  Step step = {.kernel = name,
               .reads = {kernel.kernel()},
               .tasks = kernel.tasks(),
               .scratch = kernel.scratch(),
               .flops = c.flops()};
  declare(step, x);
  declare(plan, step, y, kernel.parts());
  step.run = [kernel, x, y](int64_t task, float* scratch) { kernel.run(x, y, task, scratch); };
  plan.add(std::move(step));
}

void add_winograd_kernel_gradient(Plan& plan, const std::string& name, const Correlation& forward,
                                  const Source& dy, const Source& x, Buffer* dkernel) {
  add_summed_gradient(plan, name, WinogradKernelGradient(plan, forward), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
