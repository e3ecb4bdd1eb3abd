#pragma once

#include "backends/cpu/simd/winograd.h"

// Winograd's F(4x4, 3x3) on levels, with exact sums. It evaluates at 0, 1, -1, 2, -1/2 and infinity, and is
// scaled to have no fractions. With these points, transformed levels and weights both fit in 16 bits, and the
// results' gain of 30 in each dimension has only one factor of 2. Sums may wrap around, since multiplying
// takes an odd factor off again.
namespace resnet::cpu {

/// `transform_levels` writes so many channels at a time.
inline constexpr int64_t kWordsAtOnce = 2 * kBlock;

/// Transforms the input patches of the tiles into I16. `outside` is the pixel that lies around the image.
void transform_levels(const Source& levels, const uint8_t* outside, const TileRow& row,
                      const Transformed& to);

/// As `restore_outputs`. Each pixel is (sum + start) * scale, with one of each for each channel.
void restore_whole_outputs(int64_t count, int64_t blocks, const Transformed& from, const int32_t* starts,
                           const float* scales, float* to);

}  // namespace resnet::cpu
