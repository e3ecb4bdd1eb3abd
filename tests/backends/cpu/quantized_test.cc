#include <gmock/gmock.h>

#include "backends/cpu/everywhere.h"
#include "backends/cpu/half_values.h"
#include "backends/cpu/kernels/conv/winograd_conv.h"
#include "core/random.h"
#include "graph/quantization.h"
#include "resnet/activations.h"

namespace resnet {
namespace {

using enum DType;
using testing::ElementsAre;

struct ConvShape {
  int side, channels, filters, taps, stride;
};

WindowAttrs window_of(const ConvShape& s) {
  const int padding = s.taps / 2;
  return {s.taps, s.taps, s.stride, {padding, padding, padding, padding}, s.side, s.side};
}

// Weights up to `largest` each way.
Value random_kernel(Case& c, const ConvShape& s, int largest) {
  return c.uniform({s.taps, s.taps, s.channels, s.filters}, kKernelZeroPoint - largest,
                   kKernelZeroPoint + largest, U8);
}

TEST(QuantizedConv, IsExactForEveryTileAndTail) {
  const ConvShape shapes[] = {{7, 64, 112, 1, 1}, {5, 13, 17, 1, 1},  {9, 24, 40, 1, 2}, {11, 16, 64, 3, 1},
                              {10, 5, 33, 3, 2},  {23, 3, 16, 7, 2},  {1, 8, 200, 3, 1}, {2, 1, 1, 5, 1},
                              {4, 40, 130, 2, 2}, {13, 32, 70, 3, 1}, {14, 48, 16, 3, 1}};
  for (const ConvShape& s : shapes) {
    for (const int largest : {kQuadLimit / 4, 127}) {
      Case c = {.tolerance = 0};
      const Value levels = c.uniform({kBatch, s.side, s.side, s.channels}, 0, 255, U8);
      const Value zero_point = c.uniform({s.channels}, 0, 255, U8);
      const Value scale = c.given({s.filters}, std::vector(s.filters, 0.25));
      c.check({quantized_conv2d(levels, zero_point, random_kernel(c, s, largest), scale, window_of(s))});
      EXPECT_TRUE(matches_everywhere(c)) << s.channels << " channels, weights up to " << largest;
    }
  }
}

// One filter, whose span of weights repeats, over levels that are all the same.
testing::AssertionResult is_exact_with(const std::vector<int>& span, int64_t depth, double level,
                                       double zero_point) {
  Case c = {.batch = 1, .tolerance = 0};
  std::vector<double> kernel(depth);
  for (int64_t k = 0; k < depth; ++k) kernel[k] = span[k % kQuadSpan] + kKernelZeroPoint;
  c.check({quantized_conv2d(c.given({kBatch, 1, 1, depth}, std::vector(depth, level), U8),
                            c.given({depth}, std::vector(depth, zero_point), U8),
                            c.given({1, 1, depth, 1}, kernel, U8), c.given({1}, {1}),
                            window_of({1, 0, 0, 1, 1}))});
  return matches_everywhere(c);
}

TEST(QuantizedConv, IsExactAtAndJustBeyondTheLimitOnQuads) {
  for (const int sign : {1, -1}) {
    for (const int total : {kQuadLimit, kQuadLimit + 1}) {
      for (int first = 0; first < kQuadSpan; ++first) {
        for (int second = 0; second < first; ++second) {
          std::vector<int> span(kQuadSpan);
          span[first] = sign * 127;
          span[second] = sign * (total - 127);
          EXPECT_TRUE(is_exact_with(span, kQuadSpan, 255, 0)) << testing::PrintToString(span);
        }
      }
    }
  }
}

TEST(QuantizedConv, IsExactWithTheLargestSums) {
  for (const std::vector<int>& span :
       {std::vector(kQuadSpan, -128), std::vector(kQuadSpan, 127), std::vector(kQuadSpan, 32)}) {
    EXPECT_TRUE(is_exact_with(span, kMostQuantizedDepth, 255, 0));
    EXPECT_TRUE(is_exact_with(span, kMostQuantizedDepth, 0, 255));
  }
}

TEST(QuantizedConv, IsExactWithWinogradsTailsAndPadding) {
  for (const ConvShape& s : {ConvShape{19, 34, 17, 3, 1}, {70, 32, 5, 3, 1}, {15, 136, 140, 3, 1}}) {
    for (const Padding& padding : {Padding{1, 1, 1, 1}, {0, 2, 2, 0}}) {
      Case c = {.batch = 2, .tolerance = 0};
      WindowAttrs window = window_of(s);
      window.padding = padding;
      c.check({quantized_conv2d(c.uniform({kBatch, s.side, s.side, s.channels}, 0, 255, U8),
                                c.uniform({s.channels}, 0, 255, U8), random_kernel(c, s, 127),
                                c.uniform({s.filters}, 0.25, 0.25), window)});
      EXPECT_TRUE(matches_everywhere(c)) << s.channels << " channels";
      EXPECT_EQ(kernels_of(c).back(), "int8 conv 3x3, winograd 4");
    }
  }
}

TEST(QuantizedConv, IsExactWithWinogradsLargestSums) {
  constexpr ConvShape kShape = {20, cpu::kMostWordChannels, 1, 3, 1};
  for (const double weight : {0, 255}) {
    for (const double level : {0, 255}) {
      Case c = {.batch = 1, .tolerance = 0};
      c.check({quantized_conv2d(
          c.uniform({kBatch, kShape.side, kShape.side, kShape.channels}, level, level, U8),
          c.uniform({kShape.channels}, 255 - level, 255 - level, U8),
          c.uniform({3, 3, kShape.channels, 1}, weight, weight, U8), c.given({1}, {1}), window_of(kShape))});
      EXPECT_TRUE(matches_everywhere(c));
      EXPECT_EQ(kernels_of(c).back(), "int8 conv 3x3, winograd 4");
    }
  }
}

// A transformed level is largest where a tile is bright under just the positive coefficients, and those are
// the product of a row's signs and a column's. Each image has one pair of such signs.
TEST(QuantizedConv, IsExactWithWinogradsLargestLevels) {
  constexpr int kSide = 6, kSigns = 1 << (kSide - 1), kChannels = 32;
  std::vector<double> levels;
  for (int image = 0; image < 2 * kSigns * kSigns; ++image) {
    const int rows = image / kSigns, columns = image % kSigns;
    for (int pixel = 0; pixel < kSide * kSide; ++pixel) {
      const bool is_bright = (rows >> pixel / kSide & 1) != (columns >> pixel % kSide & 1);
      levels.insert(levels.end(), kChannels, is_bright ? 255 : 0);
    }
  }
  Case c = {.batch = 2 * kSigns * kSigns, .tolerance = 0};
  c.check({quantized_conv2d(
      c.given({kBatch, kSide, kSide, kChannels}, levels, U8), c.uniform({kChannels}, 0, 255, U8),
      random_kernel(c, {kSide, kChannels, 1, 3, 1}, 127), c.given({1}, {1}), {3, 3, 1, {}, kSide, kSide})});
  EXPECT_TRUE(matches_everywhere(c));
  EXPECT_EQ(kernels_of(c).back(), "int8 conv 3x3, winograd 4");
}

TEST(QuantizedConv, FewChannelsAreQuantisedEachByItsOwnScale) {
  for (const int side : {1, 7, 10, 24}) {
    Case c = {.tolerance = 0};
    const Value x = floor(c.normal({kBatch, side, side, 3}) * 40);
    c.check({quantize(x, c.given({3}, {0.5, 2, 4}), c.given({3}, {128, 7, 200}, U8))});
    EXPECT_TRUE(matches_everywhere(c)) << side;
  }
}

// Its scales are powers of two, so that float32 and the reference round every level alike.
struct QuantizedLayers {
  static constexpr ConvShape kShape = {6, 20, 20, 3, 1};
  Case& c;
  Value scale = stored(F32, {kShape.channels}, 0.125, 0.125);
  Value zero_point = stored(U8, {kShape.channels}, 0, 99);

  Value stored(DType dtype, const Shape& shape, double low, double high) {
    const std::string name = "v" + std::to_string(c.variables.size());
    Random random({c.variables.size()});
    Tensor& tensor = c.variables[name] = Tensor(dtype, shape);
    for (int64_t i = 0; i < tensor.size(); ++i)
      tensor.set(i, low + static_cast<double>(random.below(static_cast<int64_t>(high - low) + 1)));
    return c.graph.variable({.name = name, .type = {dtype, shape}});
  }
  Value images() { return floor(c.normal({kBatch, kShape.side, kShape.side, kShape.channels}) * 8); }
  Value levels(Value x) const { return quantize(x, scale, zero_point); }
  Value conv(Value x) {
    const Value kernel = stored(U8, {3, 3, kShape.channels, kShape.filters}, 100, 156);
    const Value y = quantized_conv2d(x, zero_point, kernel, stored(F32, {kShape.filters}, 0x1p-10, 0x1p-10),
                                     window_of(kShape));
    return y + stored(F32, {kShape.filters}, -2, 2);
  }
};

TEST(QuantizedFusion, AResidualBlockIsItsConvolutionsAlone) {
  Case c;
  QuantizedLayers layers = {c};
  const Value x = layers.levels(layers.images());
  const Value inner = layers.levels(relu(layers.conv(x)));
  const Value y = layers.levels(relu(layers.conv(inner) + dequantize(x, layers.scale, layers.zero_point)));
  c.check({relu(layers.conv(y) + dequantize(y, layers.scale, layers.zero_point))});
  EXPECT_TRUE(matches_everywhere(c));
  const std::vector<std::string> kernels = kernels_of(c);
  EXPECT_THAT(std::vector(kernels.begin() + 1, kernels.end()),
              ElementsAre("quantise", "int8 conv 3x3", "int8 conv 3x3", "int8 conv 3x3"));
}

TEST(QuantizedFusion, ValuesWithOtherReadersAreKept) {
  Case c;
  QuantizedLayers layers = {c};
  const Value floats = layers.images();
  const Value x = layers.levels(floats);
  const Value shortcut = dequantize(x, layers.scale, layers.zero_point);
  const Value shared = relu6(layers.conv(x) + floats);
  const Value masked = c.graph.add(Op::ReluGrad, {layers.conv(x) + shortcut, floats});
  c.check({x, shortcut, shared, layers.levels(shared), layers.levels(masked),
           layers.levels(relu6(layers.conv(x) + floats)), layers.levels(relu(layers.conv(x)) + shortcut),
           reduce_sum(layers.conv(x) + shortcut, {0, 1, 2})});
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(QuantizedFusion, BatchNormJoinsTheConvolution) {
  Case c;
  QuantizedLayers layers = {c};
  const auto channel = [&](double low, double high) { return layers.stored(F32, {20}, low, high); };
  const Value kernel = layers.stored(U8, {3, 3, 20, 20}, 100, 156);
  const Value y = quantized_conv2d(layers.levels(layers.images()), layers.zero_point, kernel, channel(1, 3),
                                   window_of(QuantizedLayers::kShape));
  c.check({gelu(
      batch_norm_inference(y, channel(-3, 3), channel(-3, 3), channel(-99, 99), channel(1e8, 2e8), 1e-3))});
  EXPECT_TRUE(matches_everywhere(c));
  EXPECT_EQ(kernels_of(c).back(), "int8 conv 3x3");
}

TEST(QuantizedFusion, SumsAreStoredInBfloat16OnlyBesideLayersOfThatType) {
  for (const bool is_mixed : {false, true}) {
    Case c;
    QuantizedLayers layers = {c};
    const Value sums = quantized_conv2d(layers.levels(layers.images()), layers.zero_point,
                                        layers.stored(U8, {3, 3, 20, 20}, 100, 156), layers.scale,
                                        window_of(QuantizedLayers::kShape));
    const Value pooled = max_pool(relu(sums));
    const Value residual = pooled + pooled;
    c.check({is_mixed ? cast(residual, BF16) : residual, -residual});
    const cpu::HalfValues halves(c.graph);
    EXPECT_EQ(halves.element_of(pooled.id()), is_mixed ? cpu::Element::BF16 : cpu::Element::F32);
    EXPECT_EQ(halves.element_of(residual.id()), cpu::Element::F32);
  }
}

}  // namespace
}  // namespace resnet
