// 3x3 convolution as one product of matrices for each point of a transformed tile (see simd/winograd.h).
// Transforms are done in floats, or for levels in integers, and stored in the micro-kernel's operand type.
// blocking.cc chooses the sizes.
//
// Forward, and the input's gradient. An earlier step transforms kernel[point, channels, filters].
//   task: a run of slabs, and a range of filters
//     for each slab of tiles
//       transform inputs[point, slab, channels] from the Source
//       for each chunk of filters
//         for each point:  sums[point, slab, chunk] = inputs[point] kernel[point, channels, chunk]
//         for each row of tiles:  restore the sums to pixels, and pass those through the Sink
//
// The kernel's gradient.
//   task: a run of tiles, a range of channels, and a range of filters
//     for each slab of tiles
//       transform inputs[point, slab, channels] and dy[point, slab, filters]
//       for each point:  sums[point, channels, filters] += inputs[point]^T dy[point]
//     restore the sums to the run's copy of dkernel[3, 3, channels, filters]
//   A second step adds up the copies.
#include "backends/cpu/kernels/conv/winograd_conv.h"

#include <algorithm>

#include "backends/cpu/kernels/conv/blocking.h"
#include "backends/cpu/kernels/gradient_copies.h"
#include "backends/cpu/kernels/row_steps.h"
#include "backends/cpu/simd/runs.h"
#include "backends/cpu/simd/whole_winograd.h"
#include "backends/cpu/simd/winograd.h"

namespace resnet::cpu {
namespace {

constexpr int kKernelSide = 3;
constexpr int kTaps = kKernelSide * kKernelSide;
// The rows or columns that a tile's inputs share with its neighbour's.
constexpr int kOverlap = kKernelSide - 1;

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
      if (to.data.element() == Element::I16) {
        transform_levels(x, c.outside->data_as<uint8_t>(), inputs_of(row), to);
      } else {
        transform_inputs(x, inputs_of(row), channels, to);
      }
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
    for_each_line(inputs_of(row), {row.top == 0 ? 0 : kOverlap, tile + kOverlap}, kOverlap,
                  [&](Rows pixels, int64_t) { lookahead.add(x, pixels, channels); });
  });
}

// The kernel, transformed and packed: [point][block of filters][lane of channels][kBlock].
Buffer* add_transformed_kernel(Plan& plan, const Algorithm& algorithm, const Correlation& c,
                               int64_t point_stride) {
  constexpr int64_t kChannelsAtOnce = 32;
  constexpr int64_t kTapStride = skewed_stride(kChannelsAtOnce * kBlock);
  const MicroKernel& kernel = *algorithm.kernel;
  const int64_t points = winograd_points(algorithm.tile);
  const int64_t blocks = ceil_div(c.filters, kBlock);
  Buffer* transformed = plan.allocate(points * point_stride);

  const auto transform = [=, &kernel](int64_t block, Range channels, float* taps) {
    for (int tap = 0; tap < kTaps; ++tap)
      c.read_taps(tap / kKernelSide, tap % kKernelSide, channels, block * kBlock, taps + tap * kTapStride);
    float* to =
        transformed->data + (block * kernel.lanes(c.channels) + kernel.lanes(channels.begin)) * kBlock;
    if (kernel.operand == Element::F32)
      return transform_kernels(algorithm.tile, kernel.operand, taps, kTapStride, channels.size(), to,
                               point_stride);
    float* floats = taps + kTaps * kTapStride;
    transform_kernels(algorithm.tile, kernel.operand, taps, kTapStride, channels.size(), floats, kTapStride);
    for (int64_t point = 0; point < points; ++point) {
      pack_lanes(kernel.operand, floats + point * kTapStride, kBlock, channels.size(), kBlock,
                 to + point * point_stride, kBlock);
    }
  };
  const int64_t tasks = std::min(blocks, plan.tasks_for(transformed->size, 2 * kLeastTaskElements));
  plan.add({.kernel = "transform weights",
            .reads = {c.taps.weights, c.taps.filter_scale},
            .writes = {transformed},
            .tasks = tasks,
            .scratch = (kTaps + points) * kTapStride,
            .run = [=](int64_t task, float* scratch) {
              const Range own = Range{0, blocks}.piece(task, tasks);
              for (int64_t block = own.begin; block < own.end; ++block) {
                for (int64_t first = 0; first < c.channels; first += kChannelsAtOnce)
                  transform(block, {first, std::min(c.channels, first + kChannelsAtOnce)}, scratch);
              }
            }});
  return transformed;
}

class WinogradCorrelation {
 public:
  WinogradCorrelation(Plan& plan, const Algorithm& algorithm, const Correlation& c)
      : kernel_(algorithm.kernel),
        tiling_{c, algorithm.tile},
        blocking_(winograd_blocking(plan, *kernel_, c, tiling_.points(), tiling_.count(), tiling_.across)),
        weights_(add_transformed_kernel(plan, algorithm, c, blocking_.kernel_point_stride)) {}

  Buffer* weights() const { return weights_; }
  const WinogradBlocking& blocking() const { return blocking_; }
  int64_t scratch() const {
    const int64_t inputs = tiling_.points() * blocking_.input_point_stride;
    const int64_t pixels = kLongestTileRow * tiling_.tile * tiling_.tile * blocking_.chunk_filters;
    return blocking_.inputs_offset + inputs + pixels;
  }

  void run(const Source& x, const Sink& y, int64_t task, float* scratch) const {
    const int64_t part = task / blocking_.filter_parts;
    const Range filters =
        Range{0, y.channels}.piece(task % blocking_.filter_parts, blocking_.filter_parts, kBlock);
    const Range slabs = Range{0, blocking_.slabs}.piece(part, blocking_.tile_parts);
    const Range all = {0, tiling_.count()};
    clear_sums(y, part, filters);
    for (int64_t slab = slabs.begin; slab < slabs.end; ++slab) {
      const Range next =
          slab + 1 < slabs.end ? all.piece(slab + 1, blocking_.slabs, blocking_.tile_unit) : Range{};
      run_slab(x, y, part, all.piece(slab, blocking_.slabs, blocking_.tile_unit), next, filters, scratch);
    }
  }

 private:
  void restore(const TileRow& row, Range chunk, float* sums, float* pixels) const {
    const int64_t blocks = ceil_div(chunk.size(), kBlock);
    const Transformed from = {sums, blocking_.sum_point_stride, blocking_.chunk_filters, kBlock};
    const Correlation& c = tiling_.c;
    if (c.sum_scales == nullptr) return restore_outputs(row.tile, row.count, blocks, from, pixels);
    restore_whole_outputs(row.count, blocks, from, c.sum_starts->data_as<int32_t>() + chunk.begin,
                          c.sum_scales->data + chunk.begin, pixels);
  }

  void run_slab(const Source& x, const Sink& y, int64_t part, Range tiles, Range next, Range filters,
                float* scratch) const {
    const int64_t channels = x.channels;
    const int64_t depth = kernel_->lanes(channels);
    const int64_t values = values_in_lane(kernel_->operand);
    const int tile = tiling_.tile;
    float* sums = scratch;
    float* inputs = sums + blocking_.inputs_offset;
    float* pixels = inputs + tiling_.points() * blocking_.input_point_stride;
    tiling_.transform(x, tiles, {0, channels},
                      {{kernel_->operand, inputs},
                       blocking_.input_point_stride * values,
                       blocking_.input_tile_stride * values,
                       kBlock});

    Lookahead lookahead;
    const int64_t chunks = ceil_div(filters.size(), blocking_.chunk_filters);
    for (int64_t i = 0; i < chunks; ++i) {
      const Range chunk = filters.piece(i, chunks, kBlock);
      const int64_t blocks = ceil_div(chunk.size(), kBlock);
      lookahead.clear();
      tiling_.for_each_row(tiles, [&](const TileRow& row, int64_t) {
        for_each_line(row, {0, tile}, 0, [&](Rows rows, int64_t) { lookahead.add(y, rows, chunk); });
      });
      tiling_.look_ahead(x, next.piece(i, chunks), {0, channels}, lookahead);
      lookahead.spread_over(tiling_.points() * tiles.size() * depth * blocks * kBlock);
      kernel_->multiply({.rows = tiles.size(),
                         .depth = depth,
                         .blocks = blocks,
                         .a = inputs,
                         .a_row = blocking_.input_tile_stride,
                         .b = weights_->data + chunk.begin * depth,
                         .b_block = depth * kBlock,
                         .c = sums,
                         .c_row = blocking_.chunk_filters,
                         .repeats = tiling_.points(),
                         .a_step = blocking_.input_point_stride,
                         .b_step = blocking_.kernel_point_stride,
                         .c_step = blocking_.sum_point_stride},
                        lookahead);
      tiling_.for_each_row(tiles, [&](const TileRow& row, int64_t offset) {
        const int64_t pixel = blocks * kBlock;
        const int64_t pitch = row.count * tile;
        restore(row, chunk, sums + offset * blocking_.chunk_filters, pixels);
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

  const MicroKernel* kernel_;
  Tiling tiling_;
  WinogradBlocking blocking_;
  Buffer* weights_;
};

class WinogradKernelGradient {
 public:
  WinogradKernelGradient(const Plan& plan, const Correlation& c, int tile)
      : tiling_{.c = c, .tile = tile},
        blocking_(winograd_gradient_blocking(plan, c, tile, tiling_.count())) {}

  // Each is written once, so one panel will do.
  GradientCopies copies() const { return {tiling_.c.depth(), tiling_.c.filters, blocking_.tile_parts, 1}; }
  int64_t tasks() const { return blocking_.tasks(); }
  int64_t scratch() const {
    return tiling_.points() *
           (blocking_.input_point_stride + blocking_.dy_point_stride + blocking_.sum_point_stride);
  }

  void run(const Source& dy, const Source& x, float* taps, int64_t task, float* scratch) const {
    const Correlation& c = tiling_.c;
    const int64_t filter_part = task % blocking_.filter_parts;
    const int64_t channel_part = task / blocking_.filter_parts % blocking_.channel_parts;
    const int64_t part = task / blocking_.filter_parts / blocking_.channel_parts;
    const Range filters = Range{0, c.filters}.piece(filter_part, blocking_.filter_parts, kBlock);
    const Range channels = Range{0, c.channels}.piece(channel_part, blocking_.channel_parts, kBlock);
    const Range tiles = Range{0, tiling_.count()}.piece(part, blocking_.tile_parts);
    const int64_t slabs = ceil_div(tiles.size(), blocking_.slab_tiles);
    const int64_t blocks = ceil_div(filters.size(), kBlock);
    float* gradients = scratch + tiling_.points() * blocking_.input_point_stride;
    float* sums = gradients + tiling_.points() * blocking_.dy_point_stride;

    Lookahead lookahead;
    for (int64_t i = 0; i < slabs; ++i) {
      const Range slab = tiles.piece(i, slabs);
      const Range next = i + 1 < slabs ? tiles.piece(i + 1, slabs) : Range{};
      tiling_.transform(x, slab, channels,
                        {scratch, blocking_.input_point_stride, blocking_.input_tile_stride, kBlock});
      tiling_.for_each_row(slab, [&](const TileRow& row, int64_t offset) {
        transform_output_gradients(
            dy, row, filters,
            {gradients + offset * kBlock, blocking_.dy_point_stride, kBlock, blocking_.slab_tiles * kBlock});
      });
      lookahead.clear();
      tiling_.look_ahead(x, next, channels, lookahead);
      tiling_.for_each_row(next, [&](const TileRow& row, int64_t) {
        for_each_line(row, {0, row.tile}, 0, [&](Rows rows, int64_t) { lookahead.add(dy, rows, filters); });
      });
      lookahead.spread_over(tiling_.points() * slab.size() * channels.size() * blocks * kBlock);
      micro_kernel(Element::F32)
          .multiply({.rows = channels.size(),
                     .depth = slab.size(),
                     .blocks = blocks,
                     .a = scratch,
                     .a_row = 1,
                     .a_depth = blocking_.input_tile_stride,
                     .b = gradients,
                     .b_block = blocking_.slab_tiles * kBlock,
                     .c = sums,
                     .c_row = blocking_.part_filters,
                     .accumulate = i > 0,
                     .repeats = tiling_.points(),
                     .a_step = blocking_.input_point_stride,
                     .b_step = blocking_.dy_point_stride,
                     .c_step = blocking_.sum_point_stride},
                    lookahead);
    }
    const int64_t copy_stride = whole_blocks(c.filters);
    for (int64_t channel = channels.begin; channel < channels.end; ++channel) {
      restore_kernel_gradients(tiling_.tile, sums + (channel - channels.begin) * blocking_.part_filters,
                               blocking_.sum_point_stride, blocks,
                               taps + copies().offset(part, {0, c.filters}, channel) + filters.begin,
                               c.channels * copy_stride);
    }
  }

 private:
  Tiling tiling_;
  WinogradGradientBlocking blocking_;
};

}  // namespace

bool suits_winograd(const Correlation& c) {
  return c.taps_high == kKernelSide && c.taps_wide == kKernelSide && c.stride == 1 && c.grid_step == 1;
}

int64_t winograd_tile_count(const Correlation& c, int tile) { return Tiling{c, tile}.count(); }

void add_winograd_correlation(Plan& plan, const std::string& name, const Algorithm& algorithm,
                              const Correlation& c, const Source& x, Sink& y) {
  const WinogradCorrelation winograd(plan, algorithm, c);
  Step step = {.kernel = name,
               .reads = {winograd.weights(), c.outside, c.sum_starts, c.sum_scales},
               .tasks = winograd.blocking().tasks(),
               .scratch = winograd.scratch(),
               .flops = c.flops()};
  declare(step, x);
  declare(plan, step, y, winograd.blocking().tile_parts);
  step.run = [winograd, x, y](int64_t task, float* scratch) { winograd.run(x, y, task, scratch); };
  plan.add(std::move(step));
}

void add_winograd_kernel_gradient(Plan& plan, const std::string& name, int tile, const Correlation& forward,
                                  const Source& dy, const Source& x, Buffer* dkernel) {
  add_summed_gradient(plan, name, WinogradKernelGradient(plan, forward, tile), forward, dy, x, dkernel);
}

}  // namespace resnet::cpu
