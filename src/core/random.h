#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <initializer_list>
#include <string_view>

namespace resnet {

/// Threefry-2x32 with 20 rounds (Salmon et al. 2011): the generator inside graphs.
constexpr std::array<uint32_t, 2> threefry(std::array<uint32_t, 2> key, std::array<uint32_t, 2> counter) {
  constexpr int kRotations[8] = {13, 15, 26, 6, 17, 29, 16, 24};
  const uint32_t keys[3] = {key[0], key[1], key[0] ^ key[1] ^ 0x1BD11BDAU};
  uint32_t a = counter[0] + keys[0];
  uint32_t b = counter[1] + keys[1];
  for (uint32_t group = 0; group < 5; ++group) {
    for (uint32_t round = 0; round < 4; ++round) {
      a += b;
      b = std::rotl(b, kRotations[group % 2 * 4 + round]) ^ a;
    }
    a += keys[(group + 1) % 3];
    b += keys[(group + 2) % 3] + group + 1;
  }
  return {a, b};
}

/// 64-bit FNV-1a. Stable for good: stored runs depend on it.
constexpr uint64_t hash_name(std::string_view name) {
  uint64_t hash = 0xCBF29CE484222325U;
  for (char c : name) hash = (hash ^ static_cast<uint8_t>(c)) * 0x100000001B3U;
  return hash;
}

/// SplitMix64's finaliser: a bijection in which every input bit reaches every output bit.
constexpr uint64_t mix_bits(uint64_t x) {
  x = (x ^ (x >> 30)) * 0xBF58476D1CE4E5B9U;
  x = (x ^ (x >> 27)) * 0x94D049BB133111EBU;
  return x ^ (x >> 31);
}

/// Host random numbers that are a pure function of a key, such as {seed, epoch, position}.
/// Unlike <random>'s distributions, they are the same with every standard library.
class Random {
 public:
  explicit Random(std::initializer_list<uint64_t> key) {
    for (uint64_t part : key) state_ = mix_bits(state_ + kStep) ^ part;
    state_ = mix_bits(state_);
  }

  uint64_t bits() { return mix_bits(state_ += kStep); }
  /// In [0, 1).
  double uniform() { return static_cast<double>(bits() >> 11) * 0x1p-53; }
  double uniform(double low, double high) { return low + (high - low) * uniform(); }
  /// In [0, count).
  int64_t below(int64_t count) {
    __extension__ using Wide = unsigned __int128;
    return static_cast<int64_t>((Wide{bits()} * static_cast<uint64_t>(count)) >> 64);
  }
  /// Mean 0, deviation 1.
  double normal();
  /// From the beta distribution with both parameters `alpha`, which is above 0.
  double symmetric_beta(double alpha);

 private:
  static constexpr uint64_t kStep = 0x9E3779B97F4A7C15U;
  uint64_t state_ = 0;
  double spare_normal_ = 0;
  bool has_spare_normal_ = false;
};

}  // namespace resnet
