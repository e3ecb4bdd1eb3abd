#include "backends/cpu/simd/byte_rows.h"

#include <algorithm>
#include <type_traits>

#include "graph/quantization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/byte_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

HWY_INLINE void store_levels(Vec value, uint8_t* to) {
  // Adding this rounds to a whole number, with ties to even, and leaves that in the low bits.
  constexpr float kRounder = 0x1p23F;
  const Vec rounded = hn::Add(clamped(value, 0, kHighestLevel), splat(kRounder));
  store_truncated(bits_of(rounded), ByteTag(), to);
}

// A row of a panel, as the nearest levels.
template <int kWidth>
HWY_INLINE void store_panel(const Vec (&values)[kWidth], int64_t count, uint8_t* to) {
#if HWY_TARGET == HWY_AVX3
  if constexpr (kWidth == 4) {
    // Packing clamps as it narrows, and interleaves its operands' quarters.
    const auto whole = [&](int v) RESNET_INLINED {
      return _mm512_cvtps_epi32(at_most(values[v], kHighestLevel).raw);
    };
    const auto bytes =
        _mm512_packus_epi16(_mm512_packs_epi32(whole(0), whole(1)), _mm512_packs_epi32(whole(2), whole(3)));
    const auto order = _mm512_setr_epi32(0, 4, 8, 12, 1, 5, 9, 13, 2, 6, 10, 14, 3, 7, 11, 15);
    return _mm512_storeu_si512(to, _mm512_permutexvar_epi32(order, bytes));
  }
#endif
  if (kWidth == 1 && count < kLanes) {
    uint8_t all[kLanes];
    store_levels(values[0], all);
    std::memcpy(to, all, count);
    return;
  }
  RESNET_UNROLLED
  for (int v = 0; v < kWidth; ++v) store_levels(values[v], to + v * kLanes);
}

enum class Addend { None, Floats, Levels };

// What a Sink does to one vector of channels, held in registers.
struct SinkConstants {
  Vec offset;  // the bias and the addend's shift
  Vec addend_scale, factor, zero_point;

  HWY_INLINE void read(const Sink& sink, int64_t c) {
    const int64_t second = whole_blocks(sink.channels);
    offset = sink.bias != nullptr ? load(sink.bias->data + c) : zero();
    addend_scale = factor = zero_point = splat(1);
    if (const Buffer* addend = sink.addend.coefficients) {
      addend_scale = load(addend->data + c);
      offset = hn::Add(offset, load(addend->data + second + c));
    }
    if (sink.quantization == nullptr) return;
    factor = load(sink.quantization->data + c);
    zero_point = load(sink.quantization->data + second + c);
  }
};

// Goes down one panel of channels at a time. The next chunk of channels is fetched on the way. `Result` is
// uint8_t* for levels, and otherwise Pointer.
template <Activation kActivation, Addend kAddend, class Result>
void store_through(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  constexpr int kBytePanelVectors = kLanes == kBlock ? 4 : kVectors;
  using Stored = std::conditional_t<kAddend == Addend::Levels, uint8_t*, Pointer>;
  const Stored addend = kAddend != Addend::None ? start_of<Stored>(sink.addend.x) : Stored();
  const Result out = start_of<Result>(sink.out);
  const int64_t step = rows.step * sink.channels;
  const int64_t ahead = channels.size();
  for_each_panel<kBytePanelVectors>(channels, [&]<int kWidth>(int64_t c, int64_t count) RESNET_INLINED {
    SinkConstants constants[kWidth];
    RESNET_UNROLLED
    for (int v = 0; v < kWidth; ++v) constants[v].read(sink, c + v * kLanes);
    const float* sums = from + (c - channels.begin);
    int64_t at = rows.first * sink.channels + c;
    for (const int64_t end = at + rows.count * step; at != end; at += step, sums += from_stride) {
      fetch_panel<kWidth>(out + (at + ahead));
      if constexpr (kAddend != Addend::None) fetch_panel<kWidth>(addend + (at + ahead));
      Vec values[kWidth];
      RESNET_UNROLLED
      for (int v = 0; v < kWidth; ++v) {
        const SinkConstants& k = constants[v];
        Vec value = hn::Add(load(sums + v * kLanes), k.offset);
        if constexpr (kAddend != Addend::None)
          value = hn::MulAdd(load(addend + (at + v * kLanes)), k.addend_scale, value);
        value = activated<kActivation>(value);
        values[v] = std::is_same_v<Result, uint8_t*> ? hn::MulAdd(value, k.factor, k.zero_point) : value;
      }
      store_panel(values, count, out + at);
    }
  });
}

void store_byte_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  with_activation(sink.activation, [&](auto activation) HWY_ATTR {
    auto store_rows = store_through<activation(), Addend::None, uint8_t*>;
    if (sink.addend) store_rows = store_through<activation(), Addend::Floats, uint8_t*>;
    if (sink.addend.kind == Source::Kind::Quantized)
      store_rows = store_through<activation(), Addend::Levels, uint8_t*>;
    if (sink.quantization == nullptr) store_rows = store_through<activation(), Addend::Levels, Pointer>;
    store_rows(sink, rows, channels, from, from_stride);
  });
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(store_byte_rows);

void store_byte_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  HWY_DYNAMIC_DISPATCH(store_byte_rows)(sink, rows, channels, from, from_stride);
}

}  // namespace resnet::cpu
#endif
