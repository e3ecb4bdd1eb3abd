// Vectors of floats from and to memory of any Element. Compiled once for each Highway target.
// Loops are templates on the type of their pointers: float*, Bf16*, or Pointer, which branches at each access
// and so serves for the rare loop whose operands differ.
#if defined(RESNET_ELEMENTS_INL_H) == defined(HWY_TARGET_TOGGLE)
#ifdef RESNET_ELEMENTS_INL_H
#undef RESNET_ELEMENTS_INL_H
#else
#define RESNET_ELEMENTS_INL_H
#endif

#include <type_traits>

#include "backends/cpu/plan.h"
#include "backends/cpu/simd/block-inl.h"

HWY_BEFORE_NAMESPACE();
namespace resnet::cpu::HWY_NAMESPACE {

using HalfTag = hn::Rebind<uint16_t, Tag>;
using ByteTag = hn::Rebind<uint8_t, Tag>;

/// The upper half of each lane is the nearest bfloat16, with ties to even. The lower half is junk.
HWY_INLINE Integers rounded_bits(Vec x) {
  constexpr int32_t kJustUnderHalf = 0x7FFF;
  constexpr int32_t kQuietNan = 0x7FC00000;
  const Integers bits = bits_of(x);
  const Integers is_odd = hn::And(hn::ShiftRight<kHalfBits>(bits), splat_integer(1));
  const Integers rounded = hn::Add(hn::Add(bits, splat_integer(kJustUnderHalf)), is_odd);
  // The carry could turn a NaN into zero or infinity.
  return bits_of(hn::IfThenElse(hn::IsNaN(x), from_bits(splat_integer(kQuietNan)), from_bits(rounded)));
}

/// Stores the lower part of each lane.
template <class NarrowTag, class T>
HWY_INLINE void store_truncated(Integers lanes, NarrowTag tag, T* to) {
  hn::StoreU(hn::TruncateTo(tag, hn::BitCast(hn::RebindToUnsigned<Tag>(), lanes)), tag, to);
}

HWY_INLINE Vec load(const Bf16* from) {
  const auto halves = hn::LoadU(HalfTag(), reinterpret_cast<const uint16_t*>(from));
  return from_bits(hn::ShiftLeft<kHalfBits>(hn::PromoteTo(IntegerTag(), halves)));
}

#if HWY_TARGET == HWY_AVX3
/// What `rounded_bits` does, in one instruction, which only some processors have.
HWY_INLINE bool rounds_natively() { return __builtin_cpu_supports("avx512bf16"); }
HWY_INLINE __m256i natively_rounded(Vec x) {
  __m256i halves;
  asm volatile("vcvtneps2bf16 %1, %0" : "=v"(halves) : "v"(x.raw));
  return halves;
}
#endif

HWY_INLINE void store(Vec value, Bf16* to) {
#if HWY_TARGET == HWY_AVX3
  if (rounds_natively()) return _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), natively_rounded(value));
#endif
  store_truncated(hn::ShiftRight<kHalfBits>(rounded_bits(value)), HalfTag(), reinterpret_cast<uint16_t*>(to));
}

HWY_INLINE Vec load(const uint8_t* from) {
  return hn::ConvertTo(Tag(), hn::PromoteTo(IntegerTag(), hn::LoadU(ByteTag(), from)));
}

/// Calls `use` with a float* or a Bf16*.
template <class Use>
HWY_INLINE auto with_type_of(Pointer pointer, const Use& use) {
  return pointer.element() == Element::BF16 ? use(pointer.as<Bf16>()) : use(pointer.as<float>());
}

HWY_INLINE Vec load(Pointer from) {
  return from.element() == Element::BF16 ? load(from.as<Bf16>()) : load(from.as<float>());
}

HWY_INLINE void store(Vec value, Pointer to) {
  return to.element() == Element::BF16 ? store(value, to.as<Bf16>()) : store(value, to.as<float>());
}

HWY_INLINE void* address_of(Pointer pointer) { return pointer.as<void>(); }
template <class T>
HWY_INLINE T* address_of(T* pointer) {
  return pointer;
}

template <class P>
HWY_INLINE P typed(Pointer pointer) {
  if constexpr (std::is_pointer_v<P>) {
    return pointer.as<std::remove_pointer_t<P>>();
  } else {
    return pointer;
  }
}

template <class P>
HWY_INLINE P start_of(const Buffer* buffer) {
  return typed<P>(buffer->at(0));
}

/// Stores the first `count` lanes, or all if there are fewer.
template <class T>
HWY_INLINE void store_first(Vec value, int64_t count, T* to) {
#if HWY_TARGET == HWY_AVX3
  const auto first = hn::FirstN(Tag(), std::min<int64_t>(count, kLanes)).raw;
  if constexpr (std::is_same_v<T, float>) return _mm512_mask_storeu_ps(to, first, value.raw);
  if (rounds_natively()) return _mm256_mask_storeu_epi16(to, first, natively_rounded(value));
#endif
  T all[kLanes];
  store(value, all);
  std::memcpy(to, all, std::min<int64_t>(count, kLanes) * sizeof(T));
}

HWY_INLINE void store_first(Vec value, int64_t count, Pointer to) {
  if (to.element() == Element::BF16) return store_first(value, count, to.as<Bf16>());
  store_first(value, count, to.as<float>());
}

/// Calls `visit<kWidth>(c, count)` for the whole panels of kPanelVectors vectors among `channels`, and then
/// for each vector that is left. The panel begins at channel c, and `count` channels remain from there.
template <int kPanelVectors, class Visit>
HWY_INLINE void for_each_panel(Range channels, const Visit& visit) {
  int64_t c = channels.begin;
  for (; c + kPanelVectors * kLanes <= channels.end; c += kPanelVectors * kLanes)
    visit.template operator()<kPanelVectors>(c, channels.end - c);
  for (; c < channels.end; c += kLanes) visit.template operator()<1>(c, channels.end - c);
}

/// Stores a row of such a panel.
template <int kWidth, class P>
HWY_INLINE void store_panel(const Vec (&values)[kWidth], int64_t count, P to) {
  if (kWidth == 1 && count < kLanes) return store_first(values[0], count, to);
  RESNET_UNROLLED
  for (int v = 0; v < kWidth; ++v) store(values[v], to + v * kLanes);
}

/// Brings a row of such a panel into L2.
template <int kWidth, class P>
HWY_INLINE void fetch_panel(P row) {
  constexpr int kValuesInLine =
      kBlockBytes / (std::is_pointer_v<P> ? sizeof(std::remove_pointer_t<P>) : sizeof(float));
  RESNET_UNROLLED
  for (int i = 0; i < kWidth * kLanes; i += kValuesInLine) __builtin_prefetch(address_of(row + i), 0, 2);
}

/// Writes `count` values, where `vector_at(i)` gives those from i on. It may be asked for up to a block more.
template <class P, class VectorAt>
HWY_INLINE void write_exactly(P to, int64_t count, const VectorAt& vector_at) {
  int64_t i = 0;
  for (; i + kBlock <= count; i += kBlock) {
    RESNET_UNROLLED
    for (int v = 0; v < kBlock; v += kLanes) store(vector_at(i + v), to + (i + v));
  }
  for (; i < count; i += kLanes) {
    const Vec last = vector_at(i);
    if (i + kLanes <= count) {
      store(last, to + i);
    } else {
      store_first(last, count - i, to + i);
    }
  }
}

}  // namespace resnet::cpu::HWY_NAMESPACE
HWY_AFTER_NAMESPACE();

#endif
