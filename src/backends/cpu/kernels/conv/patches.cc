#include "backends/cpu/kernels/conv/patches.h"

#include <algorithm>
#include <cstring>

#include "backends/cpu/simd/runs.h"

namespace resnet::cpu {
namespace {

// The results among `columns` whose taps `first_tap` to `last_tap` all lie inside the image.
Range inside_columns(const Correlation& c, Range columns, int64_t first_tap, int64_t last_tap) {
  const auto results_before = [&](int64_t pixel, int64_t tap) {
    return ceil_div(std::max<int64_t>(0, pixel + c.left - tap), c.stride);
  };
  const int64_t begin = std::clamp(results_before(0, first_tap), columns.begin, columns.end);
  return {begin, std::clamp(results_before(c.width, last_tap), begin, columns.end)};
}

// Writes what lies outside the image: zeros, or the levels that stand for them.
void fill_outside(const Correlation& c, Pointer to, int64_t stride, int64_t rows, int64_t count) {
  if (count == 0) return;
  if (c.outside != nullptr) return copy_runs(c.outside->at(0), 0, rows, count, to, stride);
  for (int64_t r = 0; r < rows; ++r)
    std::memset((to + r * stride).as<void>(), 0, count * bytes_of(to.element()));
}

// One tap for a run of results. `row` is the first pixel of the image row under it.
void gather_tap(const Correlation& c, const Source& x, int64_t row, Range columns, int64_t tap,
                Range channels, Pointer to, int64_t stride) {
  const Range inside = inside_columns(c, columns, tap, tap);
  fill_outside(c, to, stride, inside.begin - columns.begin, channels.size());
  load_rows(x, {row + inside.begin * c.stride - c.left + tap, inside.size(), c.stride}, c.in_input(channels),
            to + (inside.begin - columns.begin) * stride, stride);
  fill_outside(c, to + (inside.end - columns.begin) * stride, stride, columns.end - inside.end,
               channels.size());
}

// A whole row of taps is one run of memory, which matters when a pixel is only a few bytes.
void gather_tap_row(const Correlation& c, const Source& x, int64_t row, Range columns, Pointer to,
                    int64_t stride) {
  const Pointer pixels = x.x->at(row * c.channels);
  const int64_t span = c.tap_row();
  const auto start_of = [&](int64_t column) { return (column * c.stride - c.left) * c.channels; };
  const Range inside = inside_columns(c, columns, 0, c.taps_wide - 1);
  for (Range edge : {Range{columns.begin, inside.begin}, Range{inside.end, columns.end}}) {
    for (int64_t column = edge.begin; column < edge.end; ++column) {
      const Pointer patch = to + (column - columns.begin) * stride;
      const int64_t start = start_of(column);
      const int64_t begin = std::clamp<int64_t>(-start, 0, span);
      const int64_t end = std::clamp(c.width * c.channels - start, begin, span);
      fill_outside(c, patch, 0, 1, begin);
      copy_runs(pixels + (start + begin), 0, 1, end - begin, patch + begin, 0);
      fill_outside(c, patch + end, 0, 1, span - end);
    }
  }
  copy_runs(pixels + start_of(inside.begin), c.stride * c.channels, inside.size(), span,
            to + (inside.begin - columns.begin) * stride, stride);
}

// Columns are written from left to right, so that each piece covers the junk after the one before.
void gather_windows(const Correlation& c, const Source& x, Range results, Range depth, Pointer to,
                    int64_t stride) {
  const bool has_short_pixels = c.channels < kBlock || to.element() == Element::U8;
  const bool by_rows = has_short_pixels && x.kind == Source::Kind::Plain && x.channels == c.channels;
  const int64_t piece = by_rows ? c.tap_row() : c.channels;
  const int64_t padding = c.padded_tap_row() - c.tap_row();
  const int64_t first_tap = depth.begin / c.channels;
  for_each_run(c, results, [&](int64_t image, int64_t y, Range columns, int64_t offset) {
    int64_t tap_y = first_tap / c.taps_wide;
    int64_t tap_x = first_tap % c.taps_wide;
    for (int64_t start = first_tap * c.channels; start < depth.end; start += piece) {
      const Range part = {std::max(depth.begin, start) - start, std::min(depth.end - start, piece)};
      const Pointer patches = to + (offset * stride + start + tap_y * padding + part.begin - depth.begin);
      const int64_t image_y = y * c.stride - c.top + tap_y;
      const int64_t row = (image * c.height + image_y) * c.width;
      if (image_y < 0 || image_y >= c.height) {
        fill_outside(c, patches, stride, columns.size(), part.size());
      } else if (by_rows) {
        gather_tap_row(c, x, row, columns, patches, stride);
      } else {
        gather_tap(c, x, row, columns, tap_x, part, patches, stride);
      }
      if (by_rows || ++tap_x == c.taps_wide) {
        tap_x = 0;
        ++tap_y;
      }
    }
  });
}

}  // namespace

int64_t patch_column_unit(const Correlation& c) { return c.channels < kBlock ? c.tap_row() : kBlock; }

void gather_patches(const Correlation& c, const Source& x, Range results, Range depth, Pointer to,
                    int64_t stride) {
  if (c.pointwise()) {
    load_rows(x, {results.begin, results.size()}, c.in_input(depth), to, stride);
  } else {
    gather_windows(c, x, results, depth, to, stride);
  }
  if (to.element() != Element::BF16 || c.padded_tap_row() == c.tap_row()) return;
  for (int64_t y = 0; y < c.taps_high; ++y)
    zero_bf16_column(to + (y * c.padded_tap_row() + c.tap_row()), stride, results.size());
}

void look_ahead_to_patches(const Correlation& c, const Source& x, Range results, Range depth,
                           Lookahead& lookahead) {
  if (c.pointwise()) return lookahead.add(x, {results.begin, results.size()}, c.in_input(depth));
  if (depth.size() == 0) return;
  const bool one_tap = c.taps_high * c.taps_wide == 1;
  const int64_t tap_row = c.tap_row();
  const Range tap_rows = {std::max(depth.begin / tap_row, c.taps_high - c.stride),
                          ceil_div(depth.end, tap_row)};
  for_each_run(c, results, [&](int64_t image, int64_t y, Range columns, int64_t) {
    const int64_t left = std::max<int64_t>(0, columns.begin * c.stride - c.left);
    const int64_t right = std::min(c.width, (columns.end - 1) * c.stride - c.left + c.taps_wide);
    for (int64_t tap = tap_rows.begin; tap < tap_rows.end && left < right; ++tap) {
      const int64_t image_y = y * c.stride - c.top + tap;
      if (image_y < 0 || image_y >= c.height) continue;
      const int64_t step = one_tap ? c.stride : 1;
      lookahead.add(x, {(image * c.height + image_y) * c.width + left, ceil_div(right - left, step), step},
                    c.in_input(one_tap ? depth : Range{0, c.channels}));
    }
  });
}

}  // namespace resnet::cpu
