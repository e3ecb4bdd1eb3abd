#include "backends/cpu/simd/rows.h"

#include "backends/cpu/simd/int8/byte_rows.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/rows.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/math-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// The processor's own prefetcher falls behind a loop that also computes, so each block that is read or
// written asks for its like in a later row. This is how many floats later that row begins.
HWY_INLINE int64_t fetch_distance(Rows rows, Range channels, int64_t row_size) {
  constexpr int32_t kFloatsAhead = 1024;
  const auto width = static_cast<int32_t>(channels.size());
  return (kFloatsAhead / std::max(width, 1) + 1) * rows.step * row_size;
}

HWY_INLINE void fetch(const float* line) { __builtin_prefetch(line); }

// What an activation is applied to: x, or x * scale + shift.
struct PreActivation {
  const float* x = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;

  explicit PreActivation(const Source& source) {
    if (source) x = source.x->data;
    if (source.coefficients == nullptr) return;
    scale = source.coefficients->data;
    shift = scale + whole_blocks(source.channels);
  }

  HWY_INLINE Vec at(int64_t row, int64_t c) const {
    const Vec value = load(x + row + c);
    return scale == nullptr ? value : hn::MulAdd(value, load(scale + c), load(shift + c));
  }
};

template <Activation kActivation>
void load_activated_rows(const Source& source, Rows rows, Range channels, float* to, int64_t row_stride,
                         int64_t block_stride) {
  const PreActivation input(source);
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
    float* block = to + r * row_stride;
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

void load_rows(const Source& source, Rows rows, Range channels, float* to, int64_t row_stride,
               int64_t block_stride) {
  if (source.kind == Source::Kind::Quantized)
    return load_byte_rows(source, rows, channels, to, row_stride, block_stride);
  if (source.kind == Source::Kind::Activated) {
    return with_activation(source.activation, [&](auto activation) HWY_ATTR {
      load_activated_rows<activation()>(source, rows, channels, to, row_stride, block_stride);
    });
  }
  const int64_t step = rows.step * source.channels;
  with_reader(source, [&](const auto reader) HWY_ATTR {
    const int64_t begin = channels.begin;
    const int64_t end = channels.end;
    const int64_t stride = block_stride;
    const int64_t ahead = fetch_distance(rows, channels, source.channels);
    int64_t row = rows.first * source.channels;
    for (int64_t r = 0, count = rows.count; r < count; ++r, row += step) {
      float* block = to + r * row_stride;
      for (int64_t c = begin; c < end; c += kBlock, block += stride) {
        fetch(reader.x + row + c + ahead);
        if (reader.other != nullptr) fetch(reader.other + row + c + ahead);
        RESNET_UNROLLED
        for (int v = 0; v < kBlock; v += kLanes) {
          store(reader.at(row + c + v, reader.coefficients_at(c + v)), block + v);
        }
      }
    }
  });
}

void copy_runs(const float* from, int64_t from_stride, int64_t rows, int64_t count, float* to,
               int64_t to_stride) {
  for (int64_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < count; i += kLanes) store(load(from + i), to + i);
  }
}

void add_runs(const float* from, const float* factors, int64_t stride, int64_t rows, int64_t count,
              float* sums) {
  for (int64_t c = 0; c < count; c += kLanes) {
    Vec sum = zero();
    for (int64_t at = c, end = c + rows * stride; at != end; at += stride)
      sum = factors == nullptr ? hn::Add(sum, load(from + at))
                               : hn::MulAdd(load(from + at), load(factors + at), sum);
    store(hn::Add(load(sums + c), sum), sums + c);
  }
}

template <Sink::Sums kSums>
void add_to_sums(const Sink& sink, int64_t part, Rows rows, Range channels) {
  constexpr bool kMoments = kSums == Sink::Sums::Moments;
  const int64_t step = rows.step * sink.channels;
  const float* out = sink.out->data + rows.first * sink.channels;
  const float* other = kMoments ? out : sink.normalised->data + rows.first * sink.channels;
  float* counts = sink.partial(part, Sink::kCount);
  float* pivots = kMoments ? sink.partial(part, Sink::kPivot) : sink.mean->data;
  float* first_sums = sink.partial(part, Sink::kFirstSum);
  float* second_sums = sink.partial(part, Sink::kSecondSum);
  for (int64_t c = channels.begin; c < channels.end; c += kBlock) {
    if (kMoments && counts[c] == 0) std::memcpy(pivots + c, out + c, kBlock * sizeof(float));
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
  if (sink.sums == Sink::Sums::Total) {
    HWY_NAMESPACE::add_runs(sink.out->data + rows.first * sink.channels + channels.begin, nullptr,
                            rows.step * sink.channels, rows.count, channels.size(),
                            sink.partial(part, Sink::kFirstSum) + channels.begin);
  }
  if (sink.sums == Sink::Sums::Moments) add_to_sums<Sink::Sums::Moments>(sink, part, rows, channels);
  if (sink.sums == Sink::Sums::NormGrad) add_to_sums<Sink::Sums::NormGrad>(sink, part, rows, channels);
}

enum class Operand { None, Plain, Affine };

Operand operand_of(const Source& source) {
  if (!source) return Operand::None;
  return source.kind == Source::Kind::Plain ? Operand::Plain : Operand::Affine;
}

// The addend or the mask, seen from the first row and channel.
template <Operand kOperand>
struct SinkOperand {
  const float* x = nullptr;
  const float* scale = nullptr;
  const float* shift = nullptr;

  SinkOperand(const Source& source, int64_t element, int64_t channel) {
    if constexpr (kOperand != Operand::None) x = source.x->data + element;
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

template <Operand kAddend, Operand kMask>
void store_rows(const Sink& sink, Rows rows, Range channels, const float* from, int64_t from_stride) {
  const int64_t first = rows.first * sink.channels + channels.begin;
  const int64_t step = rows.step * sink.channels;
  const int64_t count = channels.size();
  const SinkOperand<kAddend> addend(sink.addend, first, channels.begin);
  const SinkOperand<kMask> mask(sink.mask, first, channels.begin);
  const float* bias = sink.bias != nullptr ? sink.bias->data + channels.begin : nullptr;
  const bool relu = sink.activation == Activation::Relu;
  const int64_t ahead = fetch_distance(rows, channels, sink.channels);
  float* out = sink.out->data + first;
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

template <Operand kAddend>
auto store_rows_with_mask(Operand mask) {
  if (mask == Operand::None) return store_rows<kAddend, Operand::None>;
  return mask == Operand::Plain ? store_rows<kAddend, Operand::Plain> : store_rows<kAddend, Operand::Affine>;
}

// For the other activations, whose arithmetic outweighs the branches here. It applies the activation, or with
// kSlope its slope at the mask.
template <Activation kActivation, bool kSlope>
void store_activated_rows(const Sink& sink, Rows rows, Range channels, const float* from,
                          int64_t from_stride) {
  const PreActivation addend(sink.addend);
  const PreActivation mask(sink.mask);
  const float* bias = sink.bias != nullptr ? sink.bias->data : nullptr;
  const int64_t step = rows.step * sink.channels;
  const int64_t ahead = fetch_distance(rows, channels, sink.channels);
  float* out = sink.out->data + channels.begin;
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
      if (addend.x != nullptr) value = hn::Add(value, addend.at(row, c));
      return kSlope ? hn::Mul(value, slope_at<kActivation>(mask.at(row, c))) : activated<kActivation>(value);
    });
  }
}

using StoreRows = void (*)(const Sink&, Rows, Range, const float*, int64_t);

StoreRows store_rows_for(const Sink& sink) {
  if (sink.quantization != nullptr || sink.addend.kind == Source::Kind::Quantized) return store_byte_rows;
  StoreRows found = nullptr;
  if (sink.mask.kind == Source::Kind::Activated) {
    with_activation(sink.mask.activation,
                    [&](auto kind) HWY_ATTR { found = store_activated_rows<kind(), true>; });
  } else if (sink.activation != Activation::None && sink.activation != Activation::Relu) {
    with_activation(sink.activation,
                    [&](auto kind) HWY_ATTR { found = store_activated_rows<kind(), false>; });
  }
  if (found != nullptr) return found;
  const Operand mask = operand_of(sink.mask);
  const Operand addend = operand_of(sink.addend);
  if (addend == Operand::None) return store_rows_with_mask<Operand::None>(mask);
  return addend == Operand::Plain ? store_rows_with_mask<Operand::Plain>(mask)
                                  : store_rows_with_mask<Operand::Affine>(mask);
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

HWY_EXPORT(load_rows);
HWY_EXPORT(copy_runs);
HWY_EXPORT(add_runs);
HWY_EXPORT(finish_rows);
HWY_EXPORT(sum_rows);

void load_rows(const Source& source, Rows rows, Range channels, float* to, int64_t row_stride,
               int64_t block_stride) {
  HWY_DYNAMIC_DISPATCH(load_rows)(source, rows, channels, to, row_stride, block_stride);
}

void copy_runs(const float* from, int64_t from_stride, int64_t rows, int64_t count, float* to,
               int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(copy_runs)(from, from_stride, rows, count, to, to_stride);
}

void add_runs(const float* from, const float* factors, int64_t stride, int64_t rows, int64_t count,
              float* sums) {
  HWY_DYNAMIC_DISPATCH(add_runs)(from, factors, stride, rows, count, sums);
}

void finish_rows(const Sink& sink, int64_t part, Rows rows, Range channels, const float* from,
                 int64_t from_stride) {
  HWY_DYNAMIC_DISPATCH(finish_rows)(sink, part, rows, channels, from, from_stride);
}

void sum_rows(const Sink& sink, int64_t part, Rows rows, Range channels) {
  HWY_DYNAMIC_DISPATCH(sum_rows)(sink, part, rows, channels);
}

}  // namespace resnet::cpu
#endif
