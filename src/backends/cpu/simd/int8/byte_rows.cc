#include "backends/cpu/simd/int8/byte_rows.h"

#include "graph/quantization.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/int8/byte_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

using Bytes = hn::Rebind<uint8_t, Tag>;
using Integers = hn::Rebind<int32_t, Tag>;

HWY_INLINE Vec load_levels(const uint8_t* from) {
  return hn::ConvertTo(Tag(), hn::PromoteTo(Integers(), hn::LoadU(Bytes(), from)));
}

HWY_INLINE void store_levels(Vec value, uint8_t* to) {
  // Adding this rounds to a whole number, with ties to even, and leaves that in the low bits.
  constexpr float kRounder = 0x1p23F;
  const Vec rounded = hn::Add(clamped(value, 0, kHighestLevel), splat(kRounder));
  const auto levels = hn::And(hn::BitCast(Integers(), rounded), hn::Set(Integers(), kHighestLevel));
  hn::StoreU(hn::U8FromU32(hn::BitCast(hn::RebindToUnsigned<Tag>(), levels)), Bytes(), to);
}

// x * scale + shift, from two padded arrays that follow each other.
struct PerChannel {
  const float* scale = nullptr;
  const float* shift = nullptr;

  PerChannel(const Buffer* coefficients, int64_t channels) {
    if (coefficients == nullptr) return;
    scale = coefficients->data;
    shift = scale + whole_blocks(channels);
  }

  HWY_INLINE Vec operator()(Vec x, int64_t c) const {
    return hn::MulAdd(x, load(scale + c), load(shift + c));
  }
};

void load_byte_rows(const Source& source, Rows rows, Range channels, float* to, int64_t row_stride,
                    int64_t block_stride) {
  const PerChannel dequantize(source.coefficients, source.channels);
  for (int64_t r = 0; r < rows.count; ++r) {
    const uint8_t* row = source.x->data_as<uint8_t>() + (rows.first + r * rows.step) * source.channels;
    float* block = to + r * row_stride;
    for (int64_t c = channels.begin; c < channels.end; c += kBlock, block += block_stride) {
      RESNET_UNROLLED
      for (int v = 0; v < kBlock; v += kLanes) store(dequantize(load_levels(row + c + v), c + v), block + v);
    }
  }
}

// Like `write_exactly`, for levels.
template <class VectorAt>
HWY_INLINE void write_levels(uint8_t* to, int64_t count, const VectorAt& vector_at) {
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    RESNET_UNROLLED
    for (int v = 0; v < kBlock; v += kLanes) store_levels(vector_at(i + v), to + i + v);
  }
  for (; i < count; i += kLanes) {
    uint8_t last[kLanes];
    store_levels(vector_at(i), last);
    std::memcpy(to + i, last, std::min<int64_t>(kLanes, count - i));
  }
}

enum class Addend { None, Floats, Levels };

template <Activation kActivation, Addend kAddend>
void store_through(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  const float* bias = sink.bias != nullptr ? sink.bias->data : nullptr;
  const float* addend = kAddend != Addend::None ? sink.addend.x->data : nullptr;
  const PerChannel scale_addend(sink.addend.coefficients, sink.channels);
  const PerChannel to_levels(sink.quantization, sink.channels);
  for (int64_t r = 0; r < rows.count; ++r, from += from_stride) {
    const int64_t row = (rows.first + r * rows.step) * sink.channels;
    const auto result_at = [=](int64_t i) RESNET_INLINED {
      const int64_t c = channels.begin + i;
      Vec value = load(from + i);
      if (bias != nullptr) value = hn::Add(value, load(bias + c));
      if constexpr (kAddend == Addend::Levels) {
        const Vec levels = load_levels(reinterpret_cast<const uint8_t*>(addend) + row + c);
        value = hn::Add(value, scale_addend(levels, c));
      }
      if constexpr (kAddend == Addend::Floats) {
        const Vec stored = load(addend + row + c);
        value = hn::Add(value, scale_addend.scale != nullptr ? scale_addend(stored, c) : stored);
      }
      return activated<kActivation>(value);
    };
    if (sink.quantization != nullptr) {
      write_levels(sink.out->data_as<uint8_t>() + row + channels.begin, channels.size(),
                   [=](int64_t i) RESNET_INLINED { return to_levels(result_at(i), channels.begin + i); });
    } else if constexpr (kAddend == Addend::Levels) {
      write_exactly(sink.out->data + row + channels.begin, channels.size(), result_at);
    }
  }
}

void store_byte_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  with_activation(sink.activation, [&](auto activation) HWY_ATTR {
    auto store_rows = store_through<activation(), Addend::None>;
    if (sink.addend) store_rows = store_through<activation(), Addend::Floats>;
    if (sink.addend.kind == Source::Kind::Quantized) store_rows = store_through<activation(), Addend::Levels>;
    store_rows(sink, rows, channels, from, from_stride);
  });
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(load_byte_rows);
HWY_EXPORT(store_byte_rows);

void load_byte_rows(const Source& source, Rows rows, Range channels, float* to, int64_t row_stride,
                    int64_t block_stride) {
  HWY_DYNAMIC_DISPATCH(load_byte_rows)(source, rows, channels, to, row_stride, block_stride);
}

void store_byte_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  HWY_DYNAMIC_DISPATCH(store_byte_rows)(sink, rows, channels, from, from_stride);
}

}  // namespace resnet::cpu
#endif
