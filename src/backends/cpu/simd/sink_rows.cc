// Writing rows through a Sink.
#include <bit>

#include "backends/cpu/simd/byte_rows.h"
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/sink_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/fitted_activations-inl.h"
#include "backends/cpu/simd/reader-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// Calls `use` with a null pointer of the kind that serves `out` and those of the others that there are.
template <class Use>
HWY_INLINE auto with_common_type(const Buffer* out, const Buffer* first, const Buffer* second,
                                 const Use& use) {
  const auto differs = [&](const Buffer* other) {
    return other != nullptr && other->element != out->element;
  };
  if (differs(first) || differs(second)) return use(Pointer());
  return with_type_of(Pointer(out->element, nullptr), use);
}

template <Sink::Sums kSums, class P>
void add_to_sums(const Sink& sink, int64_t part, Rows rows, Range channels) {
  constexpr bool kMoments = kSums == Sink::Sums::Moments;
  const int64_t step = rows.step * sink.channels;
  const P out = start_of<P>(sink.out) + rows.first * sink.channels;
  const P other = kMoments ? out : start_of<P>(sink.normalised) + rows.first * sink.channels;
  float* counts = sink.partial(part, Sink::kCount);
  float* pivots = kMoments ? sink.partial(part, Sink::kPivot) : sink.mean->data;
  float* first_sums = sink.partial(part, Sink::kFirstSum);
  float* second_sums = sink.partial(part, Sink::kSecondSum);
  const Range blocks = in_whole_blocks(channels);
  for_each_panel<kPanelVectors>(blocks, [&]<int kWidth>(int64_t c, int64_t) RESNET_INLINED {
    Vec pivot[kWidth], first[kWidth], second[kWidth];
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v) {
      const int64_t at = c + v * kLanes;
      if (kMoments && counts[c + v / kVectors * kBlock] == 0) store(load(out + at), pivots + at);
      pivot[v] = load(pivots + at);
      first[v] = second[v] = zero();
    }
    for (int64_t at = c, end = c + rows.count * step; at != end; at += step) {
      RESNET_UNROLLED
      for (int v = 0; v < kWidth; ++v) {
        const Vec centred = hn::Sub(load(other + at + v * kLanes), pivot[v]);
        const Vec value = kMoments ? centred : load(out + at + v * kLanes);
        first[v] = hn::Add(first[v], value);
        second[v] = hn::MulAdd(value, centred, second[v]);
      }
    }
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v) {
      const int64_t at = c + v * kLanes;
      store(hn::Add(load(first_sums + at), first[v]), first_sums + at);
      store(hn::Add(load(second_sums + at), second[v]), second_sums + at);
    }
  });
  for (int64_t c = channels.begin; c < channels.end; c += kBlock) counts[c] += static_cast<float>(rows.count);
}

void sum_rows(const Sink& sink, int64_t part, Rows rows, Range channels) {
  using enum Sink::Sums;
  if (sink.sums == None) return;
  if (sink.sums == Total) {
    return add_runs(sink.out->at(rows.first * sink.channels + channels.begin), nullptr,
                    rows.step * sink.channels, rows.count, channels.size(),
                    sink.partial(part, Sink::kFirstSum) + channels.begin);
  }
  with_common_type(sink.out, sink.normalised, nullptr, [&]<class P>(P) HWY_ATTR {
    if (sink.sums == Moments) return add_to_sums<Moments, P>(sink, part, rows, channels);
    add_to_sums<NormGrad, P>(sink, part, rows, channels);
  });
}

// Goes down one panel of channels at a time, with its constants in registers. It applies the activation, or
// with kSlope its slope at the mask.
template <bool kAddend, Activation kActivation, bool kSlope, class P>
void store_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  const Activator<kActivation, P, kSlope> activate;
  const P out = start_of<P>(sink.out);
  const int64_t step = rows.step * sink.channels;
  const RowsAhead rows_ahead(rows, channels, sink.channels);
  for_each_panel<kPanelVectors>(channels, [&]<int kWidth>(int64_t c, int64_t count) RESNET_INLINED {
    const AffinePanel<P, kWidth> addend(sink.addend, c);
    const AffinePanel<P, kWidth> mask(sink.mask, c);
    Vec bias[kWidth];
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v)
      bias[v] = sink.bias != nullptr ? load(sink.bias->data + c + v * kLanes) : zero();
    const float* sums = from + (c - channels.begin);
    auto ahead = rows_ahead.for_panel<kWidth>(c);
    int64_t at = rows.first * sink.channels + c;
    for (const int64_t end = at + rows.count * step; at != end; at += step, sums += from_stride) {
      const int64_t later = ahead.next();
      fetch_panel<kWidth>(out + later);
      if constexpr (kAddend) fetch_panel<kWidth>(addend.x + later);
      if constexpr (kSlope) fetch_panel<kWidth>(mask.x + later);
      Vec values[kWidth];
      RESNET_UNROLLED
      for (int v = 0; v < kWidth; ++v) {
        Vec value = hn::Add(load(sums + v * kLanes), bias[v]);
        if constexpr (kAddend) value = hn::Add(value, addend.at(at, v));
        if constexpr (!kSlope) {
          values[v] = activate(value);
        } else if constexpr (kActivation == Activation::Relu) {
          values[v] = hn::IfThenElseZero(hn::Gt(mask.at(at, v), zero()), value);
        } else {
          values[v] = hn::Mul(value, activate(mask.at(at, v)));
        }
      }
      store_panel(values, count, out + at);
    }
  });
}

using StoreRows = void (*)(const Sink&, Rows, Range, const float*, int64_t);

template <bool kAddend, class P>
StoreRows store_float_rows_for(const Sink& sink) {
  StoreRows found = nullptr;
  if (sink.mask) {
    const Activation of_mask =
        sink.mask.kind == Source::Kind::Activated ? sink.mask.activation : Activation::Relu;
    with_activation(of_mask, [&](auto kind) HWY_ATTR { found = store_rows<kAddend, kind(), true, P>; });
  } else {
    with_activation(sink.activation,
                    [&](auto kind) HWY_ATTR { found = store_rows<kAddend, kind(), false, P>; });
  }
  return found;
}

StoreRows store_rows_for(const Sink& sink) {
  if (sink.quantization != nullptr || sink.addend.kind == Source::Kind::Quantized) return store_byte_rows;
  return with_common_type(sink.out, sink.addend.x, sink.mask.x, [&]<class P>(P) HWY_ATTR {
    return sink.addend ? store_float_rows_for<true, P>(sink) : store_float_rows_for<false, P>(sink);
  });
}

// The blocks whose last channel is among `channels`.
Range completed_blocks(const Sink& sink, Range channels) {
  const auto start_of_block = [](int64_t channel) { return channel / kBlock * kBlock; };
  const bool ends_row = channels.end == sink.channels;
  return {start_of_block(channels.begin), ends_row ? channels.end : start_of_block(channels.end)};
}

void finish_rows(const Sink& sink, int64_t part, Rows rows, Range channels, const float* from,
                 int64_t from_stride) {
  const StoreRows store_strip = store_rows_for(sink);
  if (sink.sums == Sink::Sums::None) return store_strip(sink, rows, channels, from, from_stride);
  // Pieces small enough that the sums find them still in the first-level cache.
  constexpr int64_t kPieceValues = 4096;
  const bool has_short_rows = channels.size() <= 64 || sink.out->element == Element::BF16;
  const int64_t strip = has_short_rows ? 32 : 8;
  for (int64_t r = 0; r < rows.count; r += strip) {
    const Rows some = {rows.first + r * rows.step, std::min(strip, rows.count - r), rows.step};
    const int64_t width = kPieceValues / std::bit_ceil<uint64_t>(some.count);
    for (int64_t c = 0; c < channels.size(); c += width) {
      const Range piece = Range{c, std::min(c + width, channels.size())}.shifted(channels.begin);
      store_strip(sink, some, piece, from + r * from_stride + c, from_stride);
      HWY_NAMESPACE::sum_rows(sink, part, some, completed_blocks(sink, piece));
    }
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(finish_rows);
HWY_EXPORT(sum_rows);

void finish_rows(const Sink& sink, int64_t part, Rows rows, Range channels, const float* from,
                 int64_t from_stride) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(sink, part, rows, channels, from, from_stride);
}

void sum_rows(const Sink& sink, int64_t part, Rows rows, Range channels) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(sink, part, rows, channels);
}

}  // namespace resnet::cpu
#endif
