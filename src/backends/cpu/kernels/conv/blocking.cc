#include "backends/cpu/kernels/conv/blocking.h"

#include <algorithm>
#include <numeric>

#include "backends/cpu/kernels/conv/patches.h"
#include "backends/cpu/kernels/conv/sharing.h"
#include "backends/cpu/simd/whole_winograd.h"
#include "backends/cpu/simd/winograd.h"

namespace resnet::cpu {
namespace {

// Beyond these sizes a cache is shared or slow, and the rules below have not been tried.
int64_t l1_floats(const Plan& plan) {
  return std::clamp<int64_t>(plan.tuning.caches.l1_bytes, 32 << 10, 64 << 10) / kFloatBytes;
}
int64_t l2_floats(const Plan& plan) {
  return std::clamp<int64_t>(plan.tuning.caches.l2_bytes, 256 << 10, 2 << 20) / kFloatBytes;
}

// With fewer tasks than this, one slow thread holds up the others.
constexpr int64_t kLeastTasksPerThread = 2;
// Where threads share out the filters, each takes at least this many.
constexpr int64_t kLeastPartFilters = 2 * kBlock;

// In multiply-adds of floats, for each value: to gather it for a product, to transform it at one of
// Winograd's points, to pass it through a Sink, to fetch a lane of weights, and to store and later add up a
// copy of a gradient.
constexpr double kGatherCost = 12, kTransformCost = 20, kFinishCost = 16, kFetchCost = 8, kCopyCost = 64;

double fetch_cost(const MicroKernel& kernel) {
  return kFetchCost / static_cast<double>(values_in_lane(kernel.operand));
}

Extent uncut(int64_t size) { return {.size = size, .unit = std::max<int64_t>(size, 1)}; }

bool too_few_slabs(const Plan& plan, int64_t slabs) { return slabs < kLeastTasksPerThread * plan.threads; }

// A slab's patches, or its sums if those are wider, should fit in L1.
int64_t direct_slab_rows(const Plan& plan, int64_t depth, int64_t filters) {
  constexpr int64_t kLeastRows = 4 * kTileRows;
  constexpr int64_t kMostRows = 32 * kTileRows;
  // Every slab reads all the weights. If they do not stay in L2, a taller slab has to pay for that.
  const bool weights_stay_in_l2 = depth * filters <= l2_floats(plan) / 2;
  const int64_t least_rows = weights_stay_in_l2 ? kLeastRows : 2 * kLeastRows;
  const int64_t rows_in_l1 = l1_floats(plan) / std::max(depth, filters);
  return round_up(std::clamp(rows_in_l1, least_rows, kMostRows), kTileRows);
}

// A chunk's sums are finished right after its product, so they should not get far past L1.
int64_t direct_chunk_filters(const Plan& plan, int64_t slab_rows, int64_t filters) {
  const int64_t sum_floats = l1_floats(plan) * 3 / 2;
  constexpr int64_t kLeastFilters = 4 * kBlock;  // the widest register tile
  const int64_t fitting = whole_blocks(sum_floats / slab_rows);
  return std::max(std::min(fitting, filters), kLeastFilters);
}

// A narrow layer's slab stays in L2 at all 36 points. A wider layer has more weights to stream past each
// slab, and a longer slab pays for that. So it does for pairs, which take half the time, if L2 has the room.
int64_t winograd_slab_tiles(const Plan& plan, const MicroKernel& kernel, const Correlation& c) {
  constexpr int64_t kRoomyL2Floats = (1 << 20) / kFloatBytes;
  const bool pairs_have_room = kernel.operand != Element::F32 && l2_floats(plan) >= kRoomyL2Floats;
  return std::max(c.channels, c.filters) <= 128 && !pairs_have_room ? 24 : 64;
}

// The same for the gradient, where each slab adds to all the sums, which grow with the square of the width.
int64_t winograd_gradient_slab_tiles(int64_t channels, int64_t filters) {
  return std::max(channels, filters) <= 64 ? 64 : 128;
}

// The most in one of `parts` ranges that are cut at whole blocks.
int64_t largest_part(int64_t size, int64_t parts) { return ceil_div(ceil_div(size, kBlock), parts) * kBlock; }

}  // namespace

DirectBlocking direct_blocking(const Plan& plan, const MicroKernel& kernel,
                               const std::vector<Correlation>& phases) {
  constexpr double kLeastTaskFlops = 1e6;
  constexpr int64_t kRowsWhenSharingFilters = 100;

  const Correlation& c = phases[0];  // no phase has more results
  const int64_t filters = whole_blocks(c.filters);
  int64_t depth = 1;
  for (const Correlation& phase : phases) depth = std::max(depth, kernel.lanes(phase.padded_depth()));
  const int64_t bundles = std::ranges::count_if(phases, &Correlation::is_first_phase);
  const double work = c.flops() * kernel.cost * static_cast<double>(bundles);
  const auto most_tasks = std::max<int64_t>(1, static_cast<int64_t>(work / kLeastTaskFlops));

  DirectBlocking b;
  // A cut has to begin a block of the output, and one of its bundle's weights.
  if (bundles > 1 && c.filters != filters) b.filter_unit = std::lcm(kBlock, c.filters);
  const int64_t wanted_slabs = std::max<int64_t>(1, c.results() / direct_slab_rows(plan, depth, filters));
  b.result_parts = plan.tasks_for(wanted_slabs, ceil_div(wanted_slabs, most_tasks));
  b.slabs = round_up(wanted_slabs, b.result_parts);
  if (too_few_slabs(plan, b.slabs)) {
    // The threads share out the filters instead, so that each weight is fetched once.
    // In inference with few results, that fetching is most of the work.
    const int64_t all_filters = whole_blocks(bundles * c.filters);
    const int64_t parts_for_weights = plan.caches_weights ? depth * all_filters / kLeastTaskElements : 0;
    const int64_t most_parts = std::min(all_filters / std::max(kLeastPartFilters, b.filter_unit),
                                        std::max(most_tasks, parts_for_weights));
    b.filter_parts = std::clamp<int64_t>(most_parts, 1, plan.threads);
    if (b.filter_parts == plan.threads) {
      b.slabs = ceil_div(c.results(), kRowsWhenSharingFilters);
      b.result_parts = b.slabs;
    }
  }
  const Parts parts = share_out(plan.threads, {c.results(), kernel.tile_rows, 1, b.result_parts},
                                uncut(c.depth()), {bundles * c.filters, b.filter_unit, 1, b.filter_parts},
                                {kernel.cost, kGatherCost, kFinishCost, fetch_cost(kernel)});
  if (parts != Parts{b.result_parts, 1, b.filter_parts}) {
    b.result_parts = parts.results;
    b.filter_parts = parts.filters;
    b.slabs = round_up(parts.filters > 1 ? ceil_div(c.results(), kRowsWhenSharingFilters) : wanted_slabs,
                       b.result_parts);
  }
  // Slabs are cut at whole register tiles, so one may be a tile taller than the average.
  b.slab_rows = round_up(ceil_div(c.results(), b.slabs), kernel.tile_rows) + kernel.tile_rows;
  b.chunk_filters = direct_chunk_filters(plan, b.slab_rows, filters);
  // One block of filters' weights fills L1 at this depth.
  b.slice_depth = l1_floats(plan) / kBlock;
  b.patch_stride = patch_stride(depth);
  b.sum_stride = skewed_stride(std::min(b.chunk_filters, filters));
  // Listing the lines to fetch costs more than it saves while they are still in the threads' caches.
  const int64_t inputs = c.batch * c.height * c.width * c.channels;
  const int64_t outputs = c.batch * c.output_height * c.output_width * c.filters;
  b.looks_ahead = bundles * kernel.lanes(inputs + outputs) > plan.threads * l2_floats(plan);
  return b;
}

DirectGradientBlocking direct_gradient_blocking(const Plan& plan, const MicroKernel& kernel,
                                                const Correlation& c) {
  // One slice of the gradient, [kSliceDepth, most_filters], takes half of L2.
  constexpr int64_t kSliceDepth = 128;
  const int64_t most_filters = l2_floats(plan) / 2 / kSliceDepth;
  // A slab's dy and one slice of its patches should take a quarter.
  const int64_t slab_floats = l2_floats(plan) / 4;
  constexpr int64_t kLeastSlabRows = 128;
  constexpr int64_t kMostSlabRows = 256;
  // Each run of results costs a copy of the gradient, which must stay small beside its products.
  constexpr int64_t kLeastResultsPerCopy = 1500;
  constexpr int64_t kWantedTasksPerThread = 8;

  DirectGradientBlocking b;
  b.filter_parts = ceil_div(c.filters, most_filters);
  b.result_parts = std::min(plan.tasks_for(c.results(), kLeastResultsPerCopy),
                            ceil_div(kWantedTasksPerThread * plan.threads, b.filter_parts));
  // Depth is shared out only to make up the tasks, since each part of it loads dy again.
  b.depth_unit = patch_column_unit(c);
  const int64_t most_depth_parts = std::max<int64_t>(1, c.depth() / std::max(b.depth_unit, kSliceDepth));
  const int64_t wanted_depth_parts =
      ceil_div(kLeastTasksPerThread * plan.threads, b.result_parts * b.filter_parts);
  b.depth_parts = std::min(most_depth_parts, wanted_depth_parts);
  const Parts parts = share_out(plan.threads, {c.results(), 1, 1, b.result_parts},
                                {c.depth(), b.depth_unit, 1, b.depth_parts},
                                {c.filters, kBlock, b.filter_parts, b.filter_parts},
                                {kernel.cost, kGatherCost, kGatherCost, kCopyCost});
  b.result_parts = parts.results;
  b.depth_parts = parts.depth;
  b.filter_parts = parts.filters;

  // Parts are cut at whole blocks, so one may be a block wider than the average.
  const int64_t part_filters = whole_blocks(ceil_div(c.filters, b.filter_parts)) + kBlock;
  b.slice_depth = round_up(std::min(c.depth(), kSliceDepth), b.depth_unit);
  b.slab_rows = std::clamp(slab_floats / (part_filters + b.slice_depth), kLeastSlabRows, kMostSlabRows);
  b.patch_stride = patch_stride(b.slice_depth);
  b.dy_block_stride = skewed_stride(b.slab_rows * kBlock);
  b.dy_size = part_filters / kBlock * b.dy_block_stride;
  return b;
}

DepthwiseBlocking depthwise_blocking(const Plan& plan, const Convolution& conv, const Correlation& c) {
  // A run of rows loads the lines at its ends again, so it should be several windows long.
  constexpr int64_t kLeastWindows = 4;
  constexpr int64_t kLeastRowsOfThread = 7;
  // The lines under a row of results stay in L2, and a chunk's results in L1.
  const int64_t ring_floats = l2_floats(plan) / 2;
  const int64_t chunk_floats = l1_floats(plan) / 2;

  const int64_t blocks = ceil_div(conv.filters, kBlock);
  const int64_t least_rows = std::max(kLeastWindows * conv.window.height,
                                      ceil_div(kLeastTaskElements, c.output_width * conv.filters));
  DepthwiseBlocking b;
  b.row_parts = plan.tasks_for(c.batch * c.output_height, least_rows);
  // The layers before and after share out the rows too, so each thread finds its own in its cache.
  if (c.batch * c.output_height >= kLeastRowsOfThread * plan.threads)
    b.row_parts = std::max<int64_t>(b.row_parts, plan.threads);
  const int64_t parts_for_cache = ceil_div(c.taps_high * c.width * conv.filters, ring_floats);
  const int64_t parts_for_threads = ceil_div(plan.threads, b.row_parts);
  b.channel_parts = std::min(round_up(std::max<int64_t>(parts_for_cache, 1), parts_for_threads), blocks);
  b.part_channels = largest_part(conv.filters, b.channel_parts);
  b.chunk_channels =
      std::min(b.part_channels, whole_blocks(std::max<int64_t>(chunk_floats / c.output_width, 1)));
  return b;
}

WinogradBlocking winograd_blocking(const Plan& plan, const MicroKernel& kernel, const Correlation& c,
                                   int64_t points, int64_t tiles, int64_t tiles_across) {
  // At one point, the longest slab's sums for this many filters fill L1.
  constexpr int64_t kChunkFilters = 128;
  // Rows up to this long spread over the cache's sets without a skew.
  constexpr int64_t kMostUnskewedLanes = 64;

  const int64_t filters = whole_blocks(c.filters);
  const int64_t wanted_slab_tiles = winograd_slab_tiles(plan, kernel, c);

  WinogradBlocking b;
  const bool slabs_are_whole_rows = wanted_slab_tiles % tiles_across == 0;
  b.tile_unit = slabs_are_whole_rows ? tiles_across : kernel.tile_rows;
  b.slabs = ceil_div(tiles, wanted_slab_tiles);
  if (too_few_slabs(plan, b.slabs))
    b.filter_parts = std::clamp<int64_t>(filters / kLeastPartFilters, 1, plan.threads);
  b.tile_parts = b.filter_parts > 1 ? b.slabs : plan.tasks_for(b.slabs, 1);
  const auto times_points = [&](double cost) { return cost * static_cast<double>(points); };
  const Parts parts = share_out(plan.threads, {tiles, 1, 1, b.tile_parts}, uncut(c.channels),
                                {c.filters, kBlock, 1, b.filter_parts},
                                {times_points(kernel.cost), times_points(kTransformCost),
                                 times_points(kTransformCost), times_points(fetch_cost(kernel))});
  if (parts != Parts{b.tile_parts, 1, b.filter_parts}) {
    b.tile_parts = parts.results;
    b.filter_parts = parts.filters;
    b.tile_unit = 1;
    b.slabs = round_up(b.slabs, b.tile_parts);
  }
  b.chunk_filters = std::min(filters, kChunkFilters);

  const int64_t slab_tiles = ceil_div(ceil_div(tiles, b.tile_unit), b.slabs) * b.tile_unit;
  const int64_t lanes =
      kernel.lanes(round_up(c.channels, kernel.operand == Element::I16 ? kWordsAtOnce : kBlock));
  b.input_tile_stride = lanes <= kMostUnskewedLanes ? lanes : skewed_stride(lanes);
  b.input_point_stride = skewed_stride(slab_tiles * b.input_tile_stride);
  b.sum_point_stride = skewed_stride(slab_tiles * b.chunk_filters);
  b.inputs_offset = points * b.sum_point_stride;
  if (filters <= b.chunk_filters) {
    // A point's sums then replace the inputs of the point before, which are done with and still in cache.
    b.input_point_stride = b.sum_point_stride = std::max(b.input_point_stride, b.sum_point_stride);
    b.inputs_offset = b.input_point_stride;
  }
  b.kernel_point_stride = skewed_stride(filters * kernel.lanes(c.channels));
  return b;
}

WinogradGradientBlocking winograd_gradient_blocking(const Plan& plan, const Correlation& c, int tile,
                                                    int64_t tiles) {
  // At one point, a task's sums, [kPartChannels, most_filters], take a quarter of L2.
  constexpr int64_t kPartChannels = 128;
  const int64_t most_filters = l2_floats(plan) / 4 / kPartChannels;
  // Each run of tiles costs a copy of the gradient, which must stay small beside its products.
  constexpr int64_t kLeastTilesPerCopy = 128;
  constexpr int64_t kWantedTasksPerThread = 4;
  // The product reads the inputs by columns, so rows need a skew sooner than in the forward pass.
  constexpr int64_t kMostUnskewedChannels = 32;

  // Each range of channels transforms dy again. Where every thread can have a long run of tiles to itself, a
  // wide layer gains more from sparing that, and from fewer copies, than it loses in cache.
  constexpr int64_t kLongRunTiles = 256;
  constexpr int64_t kWideFilters = 256;
  const bool has_long_runs = c.filters >= kWideFilters && tiles >= kLongRunTiles * plan.threads;
  const int64_t wanted_tasks = plan.threads * (has_long_runs ? 1 : kWantedTasksPerThread);

  WinogradGradientBlocking b;
  b.channel_parts = ceil_div(c.channels, has_long_runs ? 2 * kPartChannels : kPartChannels);
  b.filter_parts = ceil_div(c.filters, most_filters);
  b.tile_parts = std::min(plan.tasks_for(tiles, kLeastTilesPerCopy),
                          ceil_div(wanted_tasks, b.channel_parts * b.filter_parts));
  constexpr double kTaps = 9;
  const auto points = static_cast<double>(winograd_points(tile));
  const Parts parts = share_out(plan.threads, {tiles, 1, 1, b.tile_parts},
                                {c.channels, kBlock, b.channel_parts, b.channel_parts},
                                {c.filters, kBlock, b.filter_parts, b.filter_parts},
                                {points, points * kTransformCost, points * kTransformCost,
                                 points * kTransformCost + kTaps * kCopyCost});
  b.tile_parts = parts.results;
  b.channel_parts = parts.depth;
  b.filter_parts = parts.filters;

  const int64_t part_channels = largest_part(c.channels, b.channel_parts);
  b.part_filters = largest_part(c.filters, b.filter_parts);
  b.slab_tiles = has_long_runs ? kLongRunTiles : winograd_gradient_slab_tiles(part_channels, b.part_filters);
  b.input_tile_stride = part_channels <= kMostUnskewedChannels ? part_channels : skewed_stride(part_channels);
  b.input_point_stride = skewed_stride(b.slab_tiles * b.input_tile_stride);
  b.dy_point_stride = skewed_stride(b.slab_tiles * b.part_filters);
  b.sum_point_stride = skewed_stride(part_channels * b.part_filters);
  return b;
}

}  // namespace resnet::cpu
