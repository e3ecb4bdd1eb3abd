// Writing rows through a Sink.
#include "backends/cpu/simd/byte_rows.h"
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/sink_rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"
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
  for (int64_t c = channels.begin; c < channels.end; c += kBlock) {
    if (kMoments && counts[c] == 0) {
      for (int v = 0; v < kBlock; v += kLanes) store(load(out + c + v), pivots + c + v);
    }
    counts[c] += static_cast<float>(rows.count);
    Vec pivot[kVectors], first[kVectors], second[kVectors];
    RESNET_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      pivot[v] = load(pivots + c + v * kLanes);
      first[v] = second[v] = zero();
    }
    for (int64_t at = c, end = c + rows.count * step; at != end; at += step) {
      RESNET_UNROLLED
      for (int v = 0; v < kVectors; ++v) {
        const Vec centred = hn::Sub(load(other + at + v * kLanes), pivot[v]);
        const Vec value = kMoments ? centred : load(out + at + v * kLanes);
        first[v] = hn::Add(first[v], value);
        second[v] = hn::MulAdd(value, centred, second[v]);
      }
    }
    RESNET_UNROLLED
    for (int v = 0; v < kVectors; ++v) {
      const int64_t at = c + v * kLanes;
      store(hn::Add(load(first_sums + at), first[v]), first_sums + at);
      store(hn::Add(load(second_sums + at), second[v]), second_sums + at);
    }
  }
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

enum class Operand { None, Plain, Affine };

Operand operand_of(const Source& source) {
  if (!source) return Operand::None;
  return source.kind == Source::Kind::Plain ? Operand::Plain : Operand::Affine;
}

// The addend or the mask, seen from the first row and channel.
template <Operand kOperand, class P>
struct SinkOperand {
  P x = {};
  const float* scale = nullptr;
  const float* shift = nullptr;

  SinkOperand(const Source& source, int64_t element, int64_t channel) {
    if constexpr (kOperand != Operand::None) x = start_of<P>(source.x) + element;
    if constexpr (kOperand == Operand::Affine) {
      scale = source.coefficients->data + channel;
      shift = scale + whole_blocks(source.channels);
    }
  }

  HWY_INLINE Vec at(int64_t row, int64_t c) const {
    if constexpr (kOperand == Operand::Plain) return load(x + row + c);
    return hn::MulAdd(load(x + row + c), load(scale + c), load(shift + c));
  }
};

template <Operand kAddend, Operand kMask, class P>
void store_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  const int64_t first = rows.first * sink.channels + channels.begin;
  const int64_t step = rows.step * sink.channels;
  const int64_t count = channels.size();
  const SinkOperand<kAddend, P> addend(sink.addend, first, channels.begin);
  const SinkOperand<kMask, P> mask(sink.mask, first, channels.begin);
  const float* bias = sink.bias != nullptr ? sink.bias->data + channels.begin : nullptr;
  const bool relu = sink.activation == Activation::Relu;
  const int64_t ahead = fetch_distance(rows, channels, sink.channels);
  const P out = start_of<P>(sink.out) + first;
  for (int64_t row = 0, end = rows.count * step; row != end; row += step, from += from_stride) {
    write_exactly(out + row, count, [&](int64_t c) RESNET_INLINED {
      if (c % kBlock == 0) {
        fetch(out + row + c + ahead);
        if constexpr (kAddend != Operand::None) fetch(addend.x + row + c + ahead);
        if constexpr (kMask != Operand::None) fetch(mask.x + row + c + ahead);
      }
      Vec value = load(from + c);
      if (bias != nullptr) value = hn::Add(value, load(bias + c));
      if constexpr (kAddend != Operand::None) value = hn::Add(value, addend.at(row, c));
      if (relu) value = rectify(value);
      if constexpr (kMask != Operand::None)
        value = hn::IfThenElseZero(hn::Gt(mask.at(row, c), zero()), value);
      return value;
    });
  }
}

template <Operand kAddend, class P>
auto store_rows_with_mask(Operand mask) {
  if (mask == Operand::None) return store_rows<kAddend, Operand::None, P>;
  if (mask == Operand::Plain) return store_rows<kAddend, Operand::Plain, P>;
  return store_rows<kAddend, Operand::Affine, P>;
}

// For the other activations, whose arithmetic outweighs the branches here. It applies the activation, or with
// kSlope its slope at the mask.
template <Activation kActivation, bool kSlope, class P>
void store_activated_rows(const Sink& sink, Rows rows, Range channels, const float* from,
                          int64_t from_stride) {
  const PreActivation<P> addend(sink.addend);
  const PreActivation<P> mask(sink.mask);
  const bool has_addend = sink.addend.x != nullptr;
  const float* bias = sink.bias != nullptr ? sink.bias->data : nullptr;
  const int64_t step = rows.step * sink.channels;
  const int64_t ahead = fetch_distance(rows, channels, sink.channels);
  const P out = start_of<P>(sink.out) + channels.begin;
  for (int64_t row = rows.first * sink.channels, end = row + rows.count * step; row != end;
       row += step, from += from_stride) {
    write_exactly(out + row, channels.size(), [=](int64_t i) RESNET_INLINED {
      const int64_t c = channels.begin + i;
      if (i % kBlock == 0) {
        fetch(out + row + i + ahead);
        if (kSlope) fetch(mask.x + row + c + ahead);
      }
      Vec value = load(from + i);
      if (bias != nullptr) value = hn::Add(value, load(bias + c));
      if (has_addend) value = hn::Add(value, addend.at(row, c));
      return kSlope ? hn::Mul(value, slope_at<kActivation>(mask.at(row, c))) : activated<kActivation>(value);
    });
  }
}

using StoreRows = void (*)(const Sink&, Rows, Range, const float*, int64_t);

template <class P>
StoreRows store_float_rows_for(const Sink& sink) {
  StoreRows found = nullptr;
  if (sink.mask.kind == Source::Kind::Activated) {
    with_activation(sink.mask.activation,
                    [&](auto kind) HWY_ATTR { found = store_activated_rows<kind(), true, P>; });
  } else if (sink.activation != Activation::None && sink.activation != Activation::Relu) {
    with_activation(sink.activation,
                    [&](auto kind) HWY_ATTR { found = store_activated_rows<kind(), false, P>; });
  }
  if (found != nullptr) return found;
  const Operand mask = operand_of(sink.mask);
  const Operand addend = operand_of(sink.addend);
  if (addend == Operand::None) return store_rows_with_mask<Operand::None, P>(mask);
  return addend == Operand::Plain ? store_rows_with_mask<Operand::Plain, P>(mask)
                                  : store_rows_with_mask<Operand::Affine, P>(mask);
}

StoreRows store_rows_for(const Sink& sink) {
  if (sink.quantization != nullptr || sink.addend.kind == Source::Kind::Quantized) return store_byte_rows;
  return with_common_type(sink.out, sink.addend.x, sink.mask.x,
                          [&]<class P>(P) HWY_ATTR { return store_float_rows_for<P>(sink); });
}

void finish_rows(const Sink& sink, int64_t part, Rows rows, Range channels, const float* from,
                 int64_t from_stride) {
  const StoreRows store_strip = store_rows_for(sink);
  // Strips small enough that the sums find them still in the first-level cache.
  const int64_t strip = channels.size() <= 64 ? 32 : 8;
  for (int64_t r = 0; r < rows.count; r += strip) {
    const Rows some = {rows.first + r * rows.step, std::min(strip, rows.count - r), rows.step};
    store_strip(sink, some, channels, from + r * from_stride, from_stride);
    HWY_NAMESPACE::sum_rows(sink, part, some, channels);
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
