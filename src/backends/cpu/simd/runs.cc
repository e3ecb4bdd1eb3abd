#include "backends/cpu/simd/runs.h"

#undef HWY_TARGET_INCLUDE
#define HWY_TARGET_INCLUDE "backends/cpu/simd/runs.cc"
#include <hwy/foreach_target.h>

#include "backends/cpu/simd/elements-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

// Most runs are too short to pay for a call of memcpy.
template <int64_t kMostAtOnce>
void copy_bytes(const uint8_t* from, int64_t from_stride, int64_t rows, int64_t count, uint8_t* to,
                int64_t to_stride) {
  const hn::CappedTag<uint8_t, kMostAtOnce> bytes;
  for (int64_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < count; i += hn::MaxLanes(bytes))
      hn::StoreU(hn::LoadU(bytes, from + i), bytes, to + i);
  }
}

template <class From, class To>
void convert_runs(const From* from, int64_t from_stride, int64_t rows, int64_t count, To* to,
                  int64_t to_stride) {
  for (int64_t r = 0; r < rows; ++r, from += from_stride, to += to_stride) {
    for (int64_t i = 0; i < count; i += kLanes) store(load(from + i), to + i);
  }
}

void copy_runs(Pointer from, int64_t from_stride, int64_t rows, int64_t count, Pointer to,
               int64_t to_stride) {
  if (from.element() == to.element()) {
    const int64_t size = bytes_of(to.element());
    // A wider vector than a run needs would cross more cache lines.
    constexpr int64_t kShortRun = kBlockBytes / 2;
    const auto copy = count * size <= kShortRun ? copy_bytes<kShortRun> : copy_bytes<kBlockBytes>;
    copy(from.as<uint8_t>(), from_stride * size, rows, count * size, to.as<uint8_t>(), to_stride * size);
  } else if (from.element() == Element::U8) {
    convert_runs(from.as<uint8_t>(), from_stride, rows, count, to.as<float>(), to_stride);
  } else if (to.element() == Element::F32) {
    convert_runs(from.as<Bf16>(), from_stride, rows, count, to.as<float>(), to_stride);
  } else {
    convert_runs(from.as<float>(), from_stride, rows, count, to.as<Bf16>(), to_stride);
  }
}

void store_runs(const float* from, int64_t from_stride, int64_t rows, int64_t count, Pointer to,
                int64_t to_stride) {
  with_type_of(to, [=](auto* typed) HWY_ATTR {
    for (int64_t r = 0; r < rows; ++r) {
      const float* run = from + r * from_stride;
      write_exactly(typed + r * to_stride, count, [=](int64_t i) HWY_ATTR { return load(run + i); });
    }
  });
}

void round_to_bf16(const float* from, int64_t count, float* to) {
  for (int64_t i = 0; i < count; i += kLanes)
    store(from_bits(hn::And(rounded_bits(load(from + i)), splat_integer(kUpperHalf))), to + i);
}

// The lower halves of `lower` and `upper`, side by side in each lane.
HWY_INLINE Integers joined_halves(Integers lower, Integers upper) {
  return hn::Or(hn::And(lower, splat_integer(~kUpperHalf)), hn::ShiftLeft<kHalfBits>(upper));
}

HWY_INLINE Integers joined_bytes(Vec lower, Vec upper) {
  constexpr int kByteBits = 8;
  return hn::Or(hn::And(whole_numbers(lower), splat_integer(UINT8_MAX)),
                hn::ShiftLeft<kByteBits>(whole_numbers(upper)));
}

HWY_INLINE Integers joined_bf16(Vec lower, Vec upper) {
#if HWY_TARGET == HWY_AVX3
  // Not vcvtne2ps2bf16, which would save an instruction, but which scripts/emulate cannot check.
  if (rounds_natively()) {
    constexpr int kSecondOperand = 2 * kLanes;
    const Integers lanes = hn::Iota(IntegerTag(), 0);
    const Integers places = joined_halves(lanes, hn::Add(lanes, splat_integer(kSecondOperand)));
    return Integers{_mm512_permutex2var_epi16(_mm512_castsi256_si512(natively_rounded(lower)), places.raw,
                                              _mm512_castsi256_si512(natively_rounded(upper)))};
  }
#endif
  return joined_halves(hn::ShiftRight<kHalfBits>(rounded_bits(lower)),
                       hn::ShiftRight<kHalfBits>(rounded_bits(upper)));
}

template <Element kElement>
void pack_lanes_of(const float* from, int64_t from_stride, int64_t rows, int64_t count, float* to,
                   int64_t to_stride) {
  constexpr int64_t kRows = values_in_lane(kElement);
  for (; rows > 0; rows -= kRows, from += kRows * from_stride, to += to_stride) {
    for (int64_t i = 0; i < count; i += kLanes) {
      const auto row = [&](int r)
                           RESNET_INLINED { return r < rows ? load(from + r * from_stride + i) : zero(); };
      if constexpr (kElement == Element::BF16) {
        store(joined_bf16(row(0), row(1)), to + i);
      } else if constexpr (kElement == Element::I16) {
        store(joined_halves(whole_numbers(row(0)), whole_numbers(row(1))), to + i);
      } else {
        store(joined_halves(joined_bytes(row(0), row(1)), joined_bytes(row(2), row(3))), to + i);
      }
    }
  }
}

void pack_lanes(Element element, const float* from, int64_t from_stride, int64_t rows, int64_t count,
                float* to, int64_t to_stride) {
  using enum Element;
  if (element == BF16) return pack_lanes_of<BF16>(from, from_stride, rows, count, to, to_stride);
  if (element == I16) return pack_lanes_of<I16>(from, from_stride, rows, count, to, to_stride);
  if (element == U8) return pack_lanes_of<U8>(from, from_stride, rows, count, to, to_stride);
  if (to != from) convert_runs(from, from_stride, rows, count, to, to_stride);
}

void add_runs(Pointer from, const float* factors, int64_t stride, int64_t rows, int64_t count, float* sums) {
  with_type_of(from, [=](const auto* values) HWY_ATTR {
    for (int64_t c = 0; c < count; c += kLanes) {
      Vec sum = zero();
      for (int64_t at = c, end = c + rows * stride; at != end; at += stride)
        sum = factors == nullptr ? hn::Add(sum, load(values + at))
                                 : hn::MulAdd(load(values + at), load(factors + at), sum);
      store(hn::Add(load(sums + c), sum), sums + c);
    }
  });
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#if HWY_ONCE
namespace resnet::cpu {

HWY_EXPORT(copy_runs);
HWY_EXPORT(store_runs);
HWY_EXPORT(round_to_bf16);
HWY_EXPORT(pack_lanes);
HWY_EXPORT(add_runs);

void copy_runs(Pointer from, int64_t from_stride, int64_t rows, int64_t count, Pointer to,
               int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(copy_runs)(from, from_stride, rows, count, to, to_stride);
}

void store_runs(const float* from, int64_t from_stride, int64_t rows, int64_t count, Pointer to,
                int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(store_runs)(from, from_stride, rows, count, to, to_stride);
}

void round_to_bf16(const float* from, int64_t count, float* to) {
  HWY_DYNAMIC_DISPATCH(round_to_bf16)(from, count, to);
}

void pack_lanes(Element element, const float* from, int64_t from_stride, int64_t rows, int64_t count,
                float* to, int64_t to_stride) {
  HWY_DYNAMIC_DISPATCH(pack_lanes)(element, from, from_stride, rows, count, to, to_stride);
}

void add_runs(Pointer from, const float* factors, int64_t stride, int64_t rows, int64_t count, float* sums) {
  HWY_DYNAMIC_DISPATCH(add_runs)(from, factors, stride, rows, count, sums);
}

}  // namespace resnet::cpu
#endif
