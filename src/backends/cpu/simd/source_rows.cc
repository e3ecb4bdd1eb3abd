// Reading rows through a Source.
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/source_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"
#include "backends/cpu/simd/reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

template <Activation kActivation, class From, class To>
void load_activated_rows(const Source& source, Rows rows, Range channels, To* to, int64_t row_stride,
                         int64_t block_stride) {
  const PreActivation<From*> input(source);
  const int64_t width = source.channels;
  const int64_t ahead = fetch_distance(rows, channels, width);
  const float* gate = nullptr;
  const float* offset = nullptr;
  int64_t image_end = source.gate != nullptr ? 0 : INT64_MAX;
  for (int64_t r = 0, row = rows.first; r < rows.count; ++r, row += rows.step) {
    if (row >= image_end) {
      const int64_t image = row / source.image_rows;
      image_end = (image + 1) * source.image_rows;
      gate = source.gate->data + image * width;
      if (source.offset != nullptr) offset = source.offset->data + image * width;
    }
    To* block = to + r * row_stride;
    for (int64_t c = channels.begin; c < channels.end; c += kBlock, block += block_stride) {
      fetch(input.x + row * width + c + ahead);
      RESNET_UNROLLED
      for (int v = 0; v < kBlock; v += kLanes) {
        Vec value = activated<kActivation>(input.at(row * width, c + v));
        if (gate != nullptr) value = hn::Mul(value, load(gate + c + v));
        if (offset != nullptr) value = hn::Add(value, load(offset + c + v));
        store(value, block + v);
      }
    }
  }
}

template <class AnyReader, class To>
void load_read_rows(const AnyReader reader, int64_t width, Rows rows, Range channels, To* to,
                    int64_t row_stride, int64_t block_stride) {
  const int64_t step = rows.step * width;
  const int64_t ahead = fetch_distance(rows, channels, width);
  int64_t row = rows.first * width;
  for (int64_t r = 0, count = rows.count; r < count; ++r, row += step) {
    To* block = to + r * row_stride;
    for (int64_t c = channels.begin; c < channels.end; c += kBlock, block += block_stride) {
      fetch(reader.x + row + c + ahead);
      if (reader.other != nullptr) fetch(reader.other + row + c + ahead);
      RESNET_UNROLLED
      for (int v = 0; v < kBlock; v += kLanes) {
        store(reader.at(row + c + v, reader.coefficients_at(c + v)), block + v);
      }
    }
  }
}

template <class To>
void load_rows_as(const Source& source, Rows rows, Range channels, To* to, int64_t row_stride,
                  int64_t block_stride) {
  const auto read = [&](const auto reader) HWY_ATTR {
    load_read_rows(reader, source.channels, rows, channels, to, row_stride, block_stride);
  };
  if (source.kind == Source::Kind::Quantized) return read(LevelReader(source));
  if (source.kind != Source::Kind::Activated) return with_reader(source, read);
  with_type_of(source.x->at(0), [&]<class From>(From*) HWY_ATTR {
    with_activation(source.activation, [&](auto activation) HWY_ATTR {
      load_activated_rows<activation(), From>(source, rows, channels, to, row_stride, block_stride);
    });
  });
}

void load_rows(const Source& source, Rows rows, Range channels, Pointer to, int64_t row_stride,
               int64_t block_stride) {
  // Narrow values that stay as they are need not become floats on the way.
  const bool is_copy = source.kind == Source::Kind::Plain && source.x->element == to.element();
  if (is_copy && to.element() != Element::F32 && block_stride == kBlock) {
    return copy_runs(source.x->at(rows.first * source.channels + channels.begin), rows.step * source.channels,
                     rows.count, channels.size(), to, row_stride);
  }
  with_type_of(to, [&](auto* typed)
                       HWY_ATTR { load_rows_as(source, rows, channels, typed, row_stride, block_stride); });
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(load_rows);

void load_rows(const Source& source, Rows rows, Range channels, Pointer to, int64_t row_stride,
               int64_t block_stride) {
  HWY_DYNAMIC_DISPATCH(load_rows)(source, rows, channels, to, row_stride, block_stride);
}

}  // namespace resnet::cpu
#endif
