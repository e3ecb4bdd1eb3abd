#pragma once

#include "graph/graph.h"

/// Eight-bit inference. An activation is held as levels from 0 to 255, with an F32 scale and a U8 zero point
/// for each channel: it stands for (level - zero_point) * scale.
namespace resnet {

inline constexpr int kHighestLevel = 255;
/// The zero point of a range that is the same on both sides of 0.
inline constexpr int kMiddleLevel = 128;
/// Kernels are stored as U8, and this level stands for a weight of 0.
inline constexpr int kKernelZeroPoint = kMiddleLevel;
/// The most weights of a filter. Its sum then fits in 32 bits.
inline constexpr int64_t kMostQuantizedDepth = 65536;

/// x / scale + zero_point, rounded with ties to even, and clamped to the levels.
Value quantize(Value x, Value scale, Value zero_point);
Value dequantize(Value levels, Value scale, Value zero_point);

/// conv2d(levels - zero_point, kernel - kKernelZeroPoint) * filter_scale, without groups. The input's scales
/// must have been folded into the kernel.
Value quantized_conv2d(Value levels, Value zero_point, Value kernel, Value filter_scale,
                       const WindowAttrs& window);

/// Processors without VNNI add four products at a time in 16 bits. That is exact for any levels if, in each
/// quad of a filter's weights, the positive ones come to at most `kQuadLimit`, and so do the negative ones.
/// Other kernels give the same results, but slowly.
inline constexpr int kQuadLimit = 128;
/// So many neighbours along a row of taps, with the channels innermost, make up two quads.
inline constexpr int64_t kQuadSpan = 8;
/// Of each span, weights 0, 1, 4 and 5 are one quad, and the others the next.
constexpr int64_t quad_of(int64_t place_in_tap_row) {
  return place_in_tap_row / kQuadSpan * 2 + place_in_tap_row / 2 % 2;
}

bool is_quantized(const Graph& graph);

/// The same weights with activations that stay floats, so that the graph has gradients.
Graph without_rounding(const Graph& graph);

}  // namespace resnet
