// Reading rows through a Source.
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/source_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/fitted_activations-inl.h"
#include "backends/cpu/simd/reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// Where `load_rows` puts its rows.
template <class To>
struct Destination {
  To* first;
  int64_t row_stride, block_stride;
};

// `panel_at<kWidth>(c)` gives a panel, which computes its vectors and fetches their operands.
template <class To, class PanelAt>
HWY_INLINE void load_panels(int64_t width, Rows rows, Range channels, const Destination<To> to,
                            const PanelAt& panel_at) {
  const RowsAhead rows_ahead(rows, channels, width);
  const Range blocks = in_whole_blocks(channels);
  const int64_t step = rows.step * width;
  for_each_panel<kPanelVectors>(blocks, [&]<int kWidth>(int64_t c, int64_t) RESNET_INLINED {
    const auto panel = panel_at.template operator()<kWidth>(c);
    auto ahead = rows_ahead.for_panel<kWidth>(c);
    To* row = to.first + (c - channels.begin) / kBlock * to.block_stride;
    int64_t at = rows.first * width + c;
    for (const int64_t end = at + rows.count * step; at != end; at += step, row += to.row_stride) {
      panel.fetch(ahead.next());
      RESNET_UNROLLED
      for (int v = 0; v < kWidth; ++v)
        store(panel.at(at, v), row + v / kVectors * to.block_stride + v % kVectors * kLanes);
    }
  });
}

template <class AnyReader, int kWidth>
struct ReadPanel {
  AnyReader reader;
  typename AnyReader::Coefficients coefficients[kWidth];

  HWY_INLINE ReadPanel(const AnyReader& given, int64_t c) : reader(given) {
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v) coefficients[v] = reader.coefficients_at(c + v * kLanes);
  }

  HWY_INLINE Vec at(int64_t element, int v) const { return reader.at(element + v * kLanes, coefficients[v]); }
  HWY_INLINE void fetch(int64_t element) const {
    fetch_panel<kWidth>(reader.x + element);
    if constexpr (AnyReader::kHasOther) fetch_panel<kWidth>(reader.other + element);
  }
};

// For the rows of one image.
template <Activation kActivation, class From, int kWidth>
struct ActivatedPanel {
  Activator<kActivation, From*> activate;
  AffinePanel<From*, kWidth> input;
  bool has_gate, has_offset;
  Vec gates[kWidth], offsets[kWidth];

  HWY_INLINE ActivatedPanel(const Source& source, const Activator<kActivation, From*>& activator,
                            int64_t image, int64_t c)
      : activate(activator),
        input(source, c),
        has_gate(source.gate != nullptr),
        has_offset(source.offset != nullptr) {
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v) {
      const int64_t at = image * source.channels + c + v * kLanes;
      gates[v] = has_gate ? load(source.gate->data + at) : zero();
      offsets[v] = has_offset ? load(source.offset->data + at) : zero();
    }
  }

  HWY_INLINE Vec at(int64_t element, int v) const {
    Vec value = activate(input.at(element, v));
    if (has_gate) value = in_register(hn::Mul(value, gates[v]));
    return has_offset ? hn::Add(value, offsets[v]) : value;
  }
  HWY_INLINE void fetch(int64_t element) const { fetch_panel<kWidth>(input.x + element); }
};

template <Activation kActivation, class From, class To>
void load_activated_rows(const Source& source, Rows rows, Range channels, Destination<To> to) {
  const Activator<kActivation, From*> activator;
  // An image at a time, if each has its own gate.
  const int64_t image_rows = source.gate != nullptr ? source.image_rows : INT64_MAX / 2;
  while (rows.count > 0) {
    const int64_t image = rows.first / image_rows;
    const int64_t count = std::min(ceil_div((image + 1) * image_rows - rows.first, rows.step), rows.count);
    load_panels(source.channels, {rows.first, count, rows.step}, channels, to,
                [&]<int kWidth>(int64_t c) RESNET_INLINED {
                  return ActivatedPanel<kActivation, From, kWidth>(source, activator, image, c);
                });
    rows = {rows.first + count * rows.step, rows.count - count, rows.step};
    to.first += count * to.row_stride;
  }
}

template <class To>
void load_rows_as(const Source& source, Rows rows, Range channels, const Destination<To>& to) {
  const auto read = [&]<class AnyReader>(const AnyReader reader) HWY_ATTR {
    load_panels(source.channels, rows, channels, to, [&]<int kWidth>(int64_t c) RESNET_INLINED {
      return ReadPanel<AnyReader, kWidth>(reader, c);
    });
  };
  if (source.kind == Source::Kind::Quantized) return read(Reader<Source::Kind::Affine, uint8_t>(source));
  if (source.kind != Source::Kind::Activated) return with_reader(source, read);
  with_type_of(source.x->at(0), [&]<class From>(From*) HWY_ATTR {
    with_activation(source.activation, [&](auto activation) HWY_ATTR {
      load_activated_rows<activation(), From>(source, rows, channels, to);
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
  with_type_of(to, [&]<class To>(To* first) HWY_ATTR {
    load_rows_as<To>(source, rows, channels, {first, row_stride, block_stride});
  });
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
