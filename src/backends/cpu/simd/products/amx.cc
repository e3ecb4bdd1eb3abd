// Products of bfloat16 values and of bytes, with Intel's matrix instructions.
#include "backends/cpu/simd/products/amx_product.h"
#include "backends/cpu/simd/products/instructions.h"
#include "core/error.h"

namespace resnet::cpu {

#ifdef __x86_64__

namespace {

// The compilers' intrinsics take a tile's number only as a literal, and hide what they read and write.
template <bool kBytes>
struct Amx {
  static constexpr bool kIsWhole = kBytes;

  static void configure(const AmxConfig& config) { asm volatile("ldtilecfg %0" : : "m"(config)); }
  static void release() { asm volatile("tilerelease"); }

  template <int kTile>
  static void zero() {
    asm volatile("tilezero %%tmm%c0" : : "i"(kTile));
  }
  template <int kTile>
  static void load(const float* from, int64_t stride) {
    asm volatile("tileloadd (%1,%2,1), %%tmm%c0" : : "i"(kTile), "r"(from), "r"(stride) : "memory");
  }
  template <int kTile>
  static void store(float* to, int64_t stride) {  // NOLINT(readability-non-const-parameter): it is written
    asm volatile("tilestored %%tmm%c0, (%1,%2,1)" : : "i"(kTile), "r"(to), "r"(stride) : "memory");
  }
  template <int kC, int kA, int kB>
  static void multiply() {
    if constexpr (kBytes) {  // NOLINT(bugprone-branch-clone): the instructions differ
      asm volatile("tdpbusd %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kC), "i"(kA), "i"(kB));
    } else {
      asm volatile("tdpbf16ps %%tmm%c2, %%tmm%c1, %%tmm%c0" : : "i"(kC), "i"(kA), "i"(kB));
    }
  }
};

}  // namespace

// Every processor with AMX has AVX-512, which the copies at the edges are then compiled for.
[[gnu::target("avx512f"), gnu::flatten]] void multiply_bf16_tiles(const Product& product,
                                                                  Lookahead& lookahead) {
  AmxProduct<Amx<false>>::multiply(product, lookahead);
}

[[gnu::target("avx512f"), gnu::flatten]] void multiply_byte_tiles(const Product& product,
                                                                  Lookahead& lookahead) {
  AmxProduct<Amx<true>>::multiply(product, lookahead);
}

#else

void multiply_bf16_tiles(const Product&, Lookahead&) { fail("this kernel needs AMX"); }
void multiply_byte_tiles(const Product&, Lookahead&) { fail("this kernel needs AMX"); }

#endif

}  // namespace resnet::cpu
