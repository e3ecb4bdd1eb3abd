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

HWY_INLINE void store_result(Vec value, const SinkConstants& k, uint8_t* to) {
  store_levels(hn::MulAdd(value, k.factor, k.zero_point), to);
}
HWY_INLINE void store_result(Vec value, const SinkConstants&, Pointer to) { store(value, to); }

// Goes down one block of channels at a time. The next chunk of channels is fetched on the way. `Result` is
// uint8_t* for levels, and otherwise Pointer.
template <Activation kActivation, Addend kAddend, class Result>
void store_through(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  using Stored = std::conditional_t<kAddend == Addend::Levels, uint8_t*, Pointer>;
  const Stored addend = kAddend != Addend::None ? start_of<Stored>(sink.addend.x) : Stored();
  const Result out = start_of<Result>(sink.out);
  const int64_t step = rows.step * sink.channels;
  const int64_t ahead = channels.size();
  for (int64_t c = channels.begin; c < channels.end; c += kBlock, from += kBlock) {
    SinkConstants constants[kVectors];
    RESNET_UNROLLED
    for (int v = 0; v < kVectors; ++v) constants[v].read(sink, c + v * kLanes);
    const auto store_block = [&](const float* sums, int64_t at, Result to) RESNET_INLINED {
      __builtin_prefetch(address_of(out + (at + ahead)), 0, 2);
      if constexpr (kAddend != Addend::None) __builtin_prefetch(address_of(addend + (at + ahead)), 0, 2);
      RESNET_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        const SinkConstants& k = constants[v];
        const int lane = v * kLanes;
        Vec value = hn::Add(load(sums + lane), k.offset);
        if constexpr (kAddend != Addend::None)
          value = hn::MulAdd(load(addend + (at + lane)), k.addend_scale, value);
        store_result(activated<kActivation>(value), k, to + lane);
      }
    };
    const float* sums = from;
    const int64_t first = rows.first * sink.channels + c;
    const int64_t end = first + rows.count * step;
    if (const int64_t count = channels.end - c; count < kBlock) {
      for (int64_t at = first; at != end; at += step, sums += from_stride) {
        float last[kBlock];
        store_block(sums, at, typed<Result>({sink.out->element, last}));
        std::memcpy(address_of(out + at), last, count * bytes_of(sink.out->element));
      }
    } else {
      for (int64_t at = first; at != end; at += step, sums += from_stride) store_block(sums, at, out + at);
    }
  }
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
