#pragma once

#include "backends/cpu/kernels/conv/correlation.h"
#include "backends/cpu/simd/products/product.h"

// The patch matrix of a Correlation: a row for each result, holding the pixels under its taps.
// It is only ever built a cache-sized piece at a time.
namespace resnet::cpu {

/// Calls `visit(image, y, columns, offset)` for each run of `results` within one row of one image.
/// `offset` counts the results before it.
template <class Visit>
void for_each_run(const Correlation& c, Range results, const Visit& visit) {
  int64_t x = results.begin % c.columns;
  int64_t y = results.begin / c.columns % c.rows;
  int64_t image = results.begin / c.columns / c.rows;
  for (int64_t offset = 0; offset < results.size(); x = 0) {
    const int64_t count = std::min(c.columns - x, results.size() - offset);
    visit(image, y, Range{x, x + count}, offset);
    offset += count;
    if (++y == c.rows) {
      y = 0;
      ++image;
    }
  }
}

/// A row stride for `depth` lanes of patches, with room for the junk that is written after them.
constexpr int64_t patch_stride(int64_t depth) { return skewed_stride(depth + kBlock); }

/// The multiple at which the patch matrix's columns may be cut.
int64_t patch_column_unit(const Correlation& c);

/// Writes some rows and columns of the patch matrix, in the Element of `to`. If rows of taps are padded, it
/// takes all the columns.
void gather_patches(const Correlation& c, const Source& x, Range results, Range depth, Pointer to,
                    int64_t stride);

/// Notes the pixels that `gather_patches` will read, less those that the results just before have read.
void look_ahead_to_patches(const Correlation& c, const Source& x, Range results, Range depth,
                           Lookahead& lookahead);

}  // namespace resnet::cpu
