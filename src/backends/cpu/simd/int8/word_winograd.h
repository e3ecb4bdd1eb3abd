#pragma once

#include <cstdint>

#include "backends/cpu/buffer.h"

// Winograd's F(2x2, 3x3) on levels, in 16-bit words. Its coefficients are whole numbers once the kernel is
// multiplied by `kWordKernelGain`, so it gives exactly the sums of a plain convolution.
namespace resnet::cpu {

inline constexpr int64_t kWordTile = 2;
inline constexpr int64_t kWordPatch = kWordTile + 2;
inline constexpr int64_t kWordPoints = kWordPatch * kWordPatch;
inline constexpr int kWordKernelGain = 4;
/// With more, a sum times the gain might not fit in 32 bits.
inline constexpr int64_t kMostWordChannels = 1024;

/// True with AVX2 and no VNNI. Elsewhere bytes are faster, and the functions below must not be called.
bool word_winograd_is_faster();

/// Transforms one tile, given its patch's pixels row by row. `channels` come in whole blocks.
void transform_levels(const uint8_t* const* pixels, int64_t channels, int16_t* to, int64_t point_stride);

/// Where a block of filters holds a transformed weight: [point][channels / 2][kBlock][2].
constexpr int64_t word_place(int64_t point, int64_t channels, int64_t channel, int64_t filter) {
  return (point * channels + channel / 2 * 2) * kBlock + filter * 2 + channel % 2;
}

/// Some tiles times one block of filters.
struct WordProduct {
  int64_t tiles = 0, channels = 0;
  const int16_t* inputs = nullptr;
  int64_t tile_stride = 0, point_stride = 0;
  const int16_t* weights = nullptr;
  const int32_t* starts = nullptr;  ///< as in `ByteProduct`
  const float* scales = nullptr;
  int32_t* sums = nullptr;  ///< scratch memory: [point][tiles][kBlock]
  float* pixels = nullptr;  ///< the results: the upper line of all the tiles, and then the lower
  int64_t pixel_stride = 0;
};

void multiply_words(const WordProduct& product);

}  // namespace resnet::cpu
