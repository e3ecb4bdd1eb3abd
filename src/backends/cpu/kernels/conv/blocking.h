#pragma once

#include "backends/cpu/kernels/conv/correlation.h"
#include "backends/cpu/simd/products/micro_kernels.h"

// How each convolution algorithm cuts its work: into tasks for the threads, and within a task into pieces
// that stay in cache. These sizes fix the order of every sum, so a change shows in the results' last bits.
// Strides and sizes of memory are in floats, and a product's depth in lanes. The loops are atop each
// algorithm's file.
namespace resnet::cpu {

struct DirectBlocking {
  int64_t slabs = 1;             ///< runs of results whose patches are gathered together
  int64_t result_parts = 1;      ///< runs of slabs; a task takes one
  int64_t filter_parts = 1;      ///< ranges of filters; a task takes one
  int64_t filter_unit = kBlock;  ///< they are cut at multiples of it
  int64_t slab_rows = 0;         ///< the most results in a slab
  int64_t chunk_filters = 0;
  int64_t slice_depth = 0;
  int64_t patch_stride = 0, sum_stride = 0;  ///< between the rows of a slab's patches, and of its sums
  bool looks_ahead = true;                   ///< whether products fetch the pixels that come next

  int64_t tasks() const { return result_parts * filter_parts; }
  int64_t scratch() const { return slab_rows * (patch_stride + sum_stride); }
};
DirectBlocking direct_blocking(const Plan& plan, const MicroKernel& kernel,
                               const std::vector<Correlation>& phases);

struct DirectGradientBlocking {
  int64_t result_parts = 1;  ///< runs of results, each with its own copy of the gradient
  int64_t filter_parts = 1, depth_parts = 1;
  int64_t depth_unit = 1;  ///< depth is cut at multiples of it
  int64_t slab_rows = 0;
  int64_t slice_depth = 0;
  int64_t patch_stride = 0;     ///< between the rows of a slab's patches
  int64_t dy_block_stride = 0;  ///< between the blocks of filters of a slab's dy
  int64_t dy_size = 0;

  int64_t tasks() const { return result_parts * filter_parts * depth_parts; }
  int64_t scratch() const { return dy_size + slab_rows * patch_stride; }
};
DirectGradientBlocking direct_gradient_blocking(const Plan& plan, const MicroKernel& kernel,
                                                const Correlation& c);

struct DepthwiseBlocking {
  int64_t row_parts = 1;  ///< runs of rows of results
  int64_t channel_parts = 1;
  int64_t part_channels = 0;  ///< the most in one part
  int64_t chunk_channels = 0;

  int64_t tasks() const { return row_parts * channel_parts; }
};
/// `c` is the first phase of the sweep, forward or backward.
DepthwiseBlocking depthwise_blocking(const Plan& plan, const Convolution& conv, const Correlation& c);

struct WinogradBlocking {
  int64_t slabs = 1;       ///< runs of tiles that are transformed together
  int64_t tile_parts = 1;  ///< runs of slabs; a task takes one
  int64_t filter_parts = 1;
  int64_t tile_unit = 1;  ///< slabs are cut at multiples of it
  int64_t chunk_filters = 0;
  int64_t input_tile_stride = 0;
  int64_t input_point_stride = 0, sum_point_stride = 0, kernel_point_stride = 0;
  int64_t inputs_offset = 0;  ///< from the sums, which may overlap them

  int64_t tasks() const { return tile_parts * filter_parts; }
};
/// For `tiles` tiles of `points` points, `tiles_across` to a row of an image.
WinogradBlocking winograd_blocking(const Plan& plan, const MicroKernel& kernel, const Correlation& c,
                                   int64_t points, int64_t tiles, int64_t tiles_across);

struct WinogradGradientBlocking {
  int64_t tile_parts = 1;  ///< runs of tiles, each with its own copy of the gradient
  int64_t channel_parts = 1, filter_parts = 1;
  int64_t part_filters = 0;  ///< the most filters in one part
  int64_t slab_tiles = 0;
  int64_t input_tile_stride = 0;
  int64_t input_point_stride = 0, dy_point_stride = 0, sum_point_stride = 0;

  int64_t tasks() const { return tile_parts * channel_parts * filter_parts; }
};
WinogradGradientBlocking winograd_gradient_blocking(const Plan& plan, const Correlation& c, int tile,
                                                    int64_t tiles);

}  // namespace resnet::cpu
