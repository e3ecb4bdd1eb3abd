// Pooling, a vector of channels at a time. A window's result stays in a register.
#include "backends/cpu/simd/pool.h"

#include <cmath>

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/pool.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// The part of a window that lies on the image.
struct Cells {
  int64_t rows, columns;
  int64_t first;                     // the element at which the first cell begins
  int64_t row_stride, pixel_stride;  // in elements
  int64_t first_tap, taps_wide;

  // Calls `visit(element, tap)` for each cell, row by row.
  template <class Visit>
  HWY_INLINE void for_each(const Visit& visit) const {
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < columns; ++x)
        visit(first + y * row_stride + x * pixel_stride, first_tap + y * taps_wide + x);
    }
  }
};

template <class AnyReader>
HWY_INLINE Vec mean_in(const Cells& cells, const AnyReader& reader, int64_t c) {
  const auto coefficients = reader.coefficients_at(c);
  Vec sum = zero();
  cells.for_each([&](int64_t at, int64_t)
                     RESNET_INLINED { sum = hn::Add(sum, reader.at(at + c, coefficients)); });
  return hn::Div(sum, splat(static_cast<float>(cells.rows * cells.columns)));
}

struct Maximum {
  Vec value, tap;
};

template <class AnyReader>
HWY_INLINE Maximum maximum_in(const Cells& cells, const AnyReader& reader, int64_t c) {
  const auto coefficients = reader.coefficients_at(c);
  // A window that holds only minus infinity still has a first cell.
  Maximum best = {splat(-INFINITY), splat(static_cast<float>(cells.first_tap))};
  cells.for_each([&](int64_t at, int64_t tap) RESNET_INLINED {
    const Vec value = reader.at(at + c, coefficients);
    const auto stays = hn::Or(hn::Le(value, best.value), hn::IsNaN(best.value));
    best.value = hn::IfThenElse(stays, best.value, value);
    best.tap = hn::IfThenElse(stays, best.tap, splat(static_cast<float>(tap)));
  });
  return best;
}

// Without the tap, no cell need wait for a comparison of the one before.
template <class AnyReader>
HWY_INLINE Vec largest_in(const Cells& cells, const AnyReader& reader, int64_t c) {
  const auto coefficients = reader.coefficients_at(c);
  Vec largest = splat(-INFINITY);
  auto has_nan = hn::IsNaN(largest);
  cells.for_each([&](int64_t at, int64_t) RESNET_INLINED {
    const Vec value = reader.at(at + c, coefficients);
    largest = hn::Max(value, largest);
    has_nan = hn::Or(has_nan, hn::IsNaN(value));
  });
  return hn::IfThenElse(has_nan, splat(NAN), largest);
}

template <class AnyReader>
void pool_line(const Pooling& pooling, const AnyReader reader, int64_t channels, int64_t line, Pointer out) {
  const WindowAttrs w = pooling.window;
  const int64_t y = line % w.output_height();
  const Range rows = window_rows(w, y);
  const int64_t first_row = line / w.output_height() * w.image_height + rows.begin;
  const int64_t first_tap_row = rows.begin + w.padding.top - y * w.stride;
  const int64_t row_stride = w.image_width * channels;
  for (int64_t x = 0, width = w.output_width(); x < width; ++x) {
    const Range columns = window_columns(w, x);
    const Cells cells = {.rows = rows.size(),
                         .columns = columns.size(),
                         .first = first_row * row_stride + columns.begin * channels,
                         .row_stride = row_stride,
                         .pixel_stride = channels,
                         .first_tap = first_tap_row * w.width + columns.begin + w.padding.left - x * w.stride,
                         .taps_wide = w.width};
    // What the window below has that is new.
    for (int64_t row = cells.rows; row < cells.rows + w.stride; ++row) {
      const auto* below = reader.x + cells.first + row * row_stride;
      for (int64_t i = 0; i < w.stride * channels; i += kBlockBytes / sizeof(*below))
        __builtin_prefetch(below + i, 0, 2);
    }
    const int64_t pixel = (line * width + x) * channels;
    write_exactly(out + pixel, channels, [&](int64_t c) RESNET_INLINED {
      if (pooling.average) return mean_in(cells, reader, c);
      if (pooling.winners == nullptr) return largest_in(cells, reader, c);
      const Maximum best = maximum_in(cells, reader, c);
      store_first(best.tap, channels - c, pooling.winners->at(pixel + c));
      return best.value;
    });
  }
}

void pool_lines(const Pooling& pooling, const Source& x, Range lines, const Buffer* y) {
  with_reader(x, [&](const auto reader) HWY_ATTR {
    for (int64_t line = lines.begin; line < lines.end; ++line)
      pool_line(pooling, reader, x.channels, line, y->at(0));
  });
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(pool_lines);

void pool_lines(const Pooling& pooling, const Source& x, Range lines, const Buffer* y) {
  HWY_DYNAMIC_DISPATCH(pool_lines)(pooling, x, lines, y);
}

}  // namespace resnet::cpu
#endif
