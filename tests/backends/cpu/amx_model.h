#pragma once

#include <gtest/gtest.h>

#include <array>
#include <bit>
#include <cstring>

#include "backends/cpu/simd/products/amx_product.h"

namespace resnet::cpu {

/// AMX's tiles in software, as Intel's manual describes them, for one thread. What would fault fails the
/// test.
template <bool kBytes>
class AmxModel {
 public:
  static constexpr bool kIsWhole = kBytes;

  static void configure(const AmxConfig& asked) {
    std::array<uint8_t, sizeof asked> bytes = {};
    std::memcpy(bytes.data(), &asked, sizeof asked);
    ASSERT_EQ(bytes[0], 1) << "the palette";
    for (int at = 1; at < 16; ++at) ASSERT_EQ(bytes[at], 0);
    for (int tile = 0; tile < 16; ++tile) {
      const int row_bytes = bytes[16 + 2 * tile] | bytes[17 + 2 * tile] << 8, rows = bytes[48 + tile];
      ASSERT_EQ(row_bytes, tile < 8 ? 64 : 0) << "only whole tiles are modelled";
      ASSERT_EQ(rows, tile < 8 ? 16 : 0);
    }
    tiles = {};
    is_configured = true;
  }
  static void release() { is_configured = false; }

  template <int kTile>
  static void zero() {
    tile<kTile>() = {};
  }
  template <int kTile>
  static void load(const float* from, int64_t stride) {
    const auto* bytes = reinterpret_cast<const char*>(from);
    for (int i = 0; i < 16; ++i) std::memcpy(&tile<kTile>()[i], bytes + i * stride, sizeof(Row));
  }
  template <int kTile>
  static void store(float* to, int64_t stride) {
    auto* bytes = reinterpret_cast<char*>(to);
    for (int i = 0; i < 16; ++i) std::memcpy(bytes + i * stride, &tile<kTile>()[i], sizeof(Row));
  }
  template <int kC, int kA, int kB>
  static void multiply() {
    static_assert(kC != kA && kC != kB && kA != kB);
    Tile& c = tile<kC>();
    for (int m = 0; m < 16; ++m) {
      for (int n = 0; n < 16; ++n) c[m][n] = added(c[m][n], tiles[kA][m], tiles[kB], n);
    }
  }

 private:
  using Row = std::array<uint32_t, 16>;
  using Tile = std::array<Row, 16>;

  template <int kTile>
  static Tile& tile() {
    EXPECT_TRUE(is_configured);
    return std::get<kTile>(tiles);
  }

  static uint32_t added(uint32_t sum, const Row& a, const Tile& b, int n) {
    if constexpr (kBytes) {
      for (int k = 0; k < 16; ++k) {
        for (int shift = 0; shift < 32; shift += 8)
          sum += static_cast<uint8_t>(a[k] >> shift) * static_cast<int8_t>(b[k][n] >> shift);
      }
      return sum;
    }
    const auto value = [](uint32_t bits) { return std::bit_cast<float>(bits); };
    float even = 0, odd = 0;
    for (int k = 0; k < 16; ++k) {
      even += value(a[k] << 16) * value(b[k][n] << 16);
      odd += value(a[k] & 0xFFFF0000) * value(b[k][n] & 0xFFFF0000);
    }
    return std::bit_cast<uint32_t>(value(sum) + (even + odd));
  }

  static inline std::array<Tile, 8> tiles;
  static inline bool is_configured = false;
};

}  // namespace resnet::cpu
