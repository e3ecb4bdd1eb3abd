#pragma once

#include "backends/cpu/simd/rows.h"

// The transforms of Winograd's F(m x m, 3 x 3) (Lavin and Gray 2016), for `tile` m of 2, 3 or 4. A tile of m
// x m results needs (m + 2)^2 products, one for each "point", in place of 9 m^2.
namespace resnet::cpu {

constexpr int64_t winograd_points(int tile) { return (tile + 2) * (tile + 2); }

/// The most tiles in one TileRow.
inline constexpr int64_t kLongestTileRow = 16;

/// Tiles side by side in one image. The corner may lie outside the image, where all is zero.
struct TileRow {
  int tile = 4;
  int64_t count = 0;
  int64_t image = 0, height = 0, width = 0;
  int64_t top = 0, left = 0;
};

/// Where a block of channels of one tile at one point lies in transformed memory. Strides count elements.
struct Transformed {
  Pointer data;
  int64_t point_stride = 0, tile_stride = 0, block_stride = 0;
};

/// Transforms the (m + 2)-sided input patches of the tiles. Only for m = 2 may they become BF16.
void transform_inputs(const Source& source, const TileRow& row, Range channels, const Transformed& to);

/// Transforms m-sided tiles of the result's gradient: the transpose of `restore_outputs`. Not for m = 2.
void transform_output_gradients(const Source& source, const TileRow& row, Range channels,
                                const Transformed& to);

/// Turns `count` tiles of products into m rows of m * `count` pixels of `blocks` blocks each.
void restore_outputs(int tile, int64_t count, int64_t blocks, const Transformed& from, float* to);

/// Transforms `count` blocks of kernel taps into floats, for a product of `operand`. Tap t of block i is at
/// `taps + t * tap_stride + i * kBlock`.
void transform_kernels(int tile, Element operand, const float* taps, int64_t tap_stride, int64_t count,
                       float* to, int64_t point_stride);

/// The transpose of `transform_kernels`. Not for m = 2.
void restore_kernel_gradients(int tile, const float* from, int64_t point_stride, int64_t count, float* taps,
                              int64_t tap_stride);

}  // namespace resnet::cpu
