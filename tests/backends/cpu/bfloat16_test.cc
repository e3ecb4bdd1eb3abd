// Activations that are stored in bfloat16, and products of them.
#include <gmock/gmock.h>

#include <bit>
#include <cmath>
#include <numbers>
#include <regex>

#include "backends/cpu/everywhere.h"
#include "backends/cpu/layers.h"
#include "backends/cpu/lower.h"
#include "backends/cpu/memory_plan.h"
#include "backends/cpu/simd/rows.h"
#include "backends/cpu/simd/runs.h"
#include "backends/cpu/simd/target.h"
#include "backends/reference/reference_backend.h"
#include "core/dtype.h"
#include "core/random.h"
#include "graph/gradients.h"
#include "graph/mixed_precision.h"
#include "graph/passes.h"

namespace resnet {
namespace {

using enum DType;
using testing::Contains;
using testing::IsSupersetOf;

TEST(Bfloat16, IsRoundedToNearestEvenAndKeepsNan) {
  std::vector<float> values;
  for (uint32_t upper = 0; upper <= UINT16_MAX; upper += upper % 128 == 1 ? 125 : 1) {
    for (const uint32_t lower : {0x0000, 0x7FFF, 0x8000, 0xFFFF}) {
      const auto value = std::bit_cast<float>(upper << 16 | lower);
      if (std::fpclassify(value) != FP_SUBNORMAL) values.push_back(value);
    }
  }
  const int64_t count = std::ssize(values);
  values.resize(cpu::padded_floats(count));
  for (const std::string& set : instruction_sets_to_test()) {
    cpu::use_instruction_set(set);
    std::vector<uint16_t> stored(count);
    std::vector<float> rounded(values.size());
    cpu::store_runs(values.data(), 0, 1, count, {cpu::Element::BF16, stored.data()}, 0);
    cpu::round_to_bf16(values.data(), count, rounded.data());
    for (int64_t i = 0; i < count; ++i) {
      const auto expected = testing::NanSensitiveFloatNear(from_bf16(to_bf16(values[i])), 0);
      ASSERT_THAT(from_bf16(stored[i]), expected) << set << ": " << values[i];
      ASSERT_THAT(rounded[i], expected) << set << ": " << values[i];
    }
  }
}

// Every bfloat16 value but the subnormal ones, as one row of channels.
class EveryBfloat16 : public testing::TestWithParam<cpu::Activation> {
 protected:
  EveryBfloat16() {
    for (uint32_t each = 0; each <= UINT16_MAX; ++each) {
      if (std::fpclassify(from_bf16(each)) != FP_SUBNORMAL) bits.push_back(each);
    }
    count = std::ssize(bits);
    bits.resize(2 * cpu::padded_floats(count));
    x = {.size = count, .element = cpu::Element::BF16, .data = reinterpret_cast<float*>(bits.data())};
    source = {.kind = cpu::Source::Kind::Activated, .channels = count, .x = &x, .activation = GetParam()};
  }

  static double gate(double at) {
    if (GetParam() == cpu::Activation::GeluTanh)
      return (1 + std::tanh(std::sqrt(2 / std::numbers::pi) * (at + 0.044715 * at * at * at))) / 2;
    return GetParam() == cpu::Activation::Gelu ? std::erfc(-at / std::sqrt(2)) / 2 : 1 / (1 + std::exp(-at));
  }

  std::vector<uint16_t> bits;
  int64_t count = 0;
  cpu::Buffer x;
  cpu::Source source;
};

TEST_P(EveryBfloat16, IsActivatedWellWithinOneRounding) {
  for (const std::string& set : instruction_sets_to_test()) {
    cpu::use_instruction_set(set);
    std::vector<float> activated(cpu::padded_floats(count));
    cpu::load_rows(source, {0, 1}, {0, count}, activated.data(), 0);
    for (int64_t i = 0; i < count; ++i) {
      const double at = from_bf16(bits[i]);
      ASSERT_TRUE(!std::isnan(at) || std::isnan(activated[i])) << set;
      if (!std::isfinite(at)) continue;
      ASSERT_NEAR(activated[i], at * gate(at), 1e-4 * std::min(std::abs(at), 2.0) + 2e-7 * std::max(at, 0.0))
          << set << ": " << at;
    }
  }
}

TEST_P(EveryBfloat16, HasItsSlopeWellWithinOneRounding) {
  for (const std::string& set : instruction_sets_to_test()) {
    cpu::use_instruction_set(set);
    const std::vector<float> ones(cpu::padded_floats(count), 1);
    std::vector<uint16_t> slopes(bits.size());
    cpu::Buffer out = {
        .size = count, .element = cpu::Element::BF16, .data = reinterpret_cast<float*>(slopes.data())};
    cpu::finish_rows({.channels = count, .mask = source, .out = &out}, 0, {0, 1}, {0, count}, ones.data(), 0);
    for (int64_t i = 0; i < count; ++i) {
      const double at = from_bf16(bits[i]);
      ASSERT_TRUE(!std::isnan(at) || std::isnan(from_bf16(slopes[i]))) << set;
      if (!std::isfinite(at)) continue;
      constexpr double kStep = 1e-5;
      const double slope = gate(at) + at * (gate(at + kStep) - gate(at - kStep)) / (2 * kStep);
      ASSERT_NEAR(from_bf16(slopes[i]), slope, 3e-4 + 0x1p-8 * std::abs(slope)) << set << ": " << at;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(GeluAndSilu, EveryBfloat16,
                         testing::Values(cpu::Activation::Gelu, cpu::Activation::GeluTanh,
                                         cpu::Activation::Silu));

// On -1, 0 and 1, bfloat16 is exact, so each kernel must be as right as in float32. Being cast from integers,
// they are stored in bfloat16.
Value signs(Case& c, const Shape& shape) { return cast(c.uniform(shape, -1.99, 1.99, I32), BF16); }

// Results are negated, since a kernel would write an output as floats.
void check_exactly(Case& c, Value y, const std::vector<Value>& wrt) {
  c.check({-y});
  for (const Value gradient : gradients(reduce_sum(y * signs(c, y.shape())), wrt)) c.check({-gradient});
}

class Bfloat16Shape : public testing::TestWithParam<int> {
 protected:
  int between(int low, int high) { return low + static_cast<int>(random_.below(high - low + 1)); }
  Padding padding_below(int limit) {
    return {between(0, limit - 1), between(0, limit - 1), between(0, limit - 1), between(0, limit - 1)};
  }
  void check_convolution(const Shape& images, const Shape& taps, const ConvOptions& options) {
    const Value x = signs(c, images);
    const Value kernel = signs(c, taps);
    check_exactly(c, conv2d(x, kernel, options), {x, kernel});
  }

  Case c;

 private:
  Random random_{{static_cast<uint64_t>(GetParam())}};
};

TEST_P(Bfloat16Shape, DirectConvolutionsAreExact) {
  const int high = between(1, 4), wide = between(1, 2) + 3 * between(0, 1), channels = between(1, 24);
  check_convolution({kBatch, between(high, 9), between(wide, 9), channels},
                    {high, wide, channels, between(1, 40)}, {between(1, 3), padding_below(4)});
  EXPECT_THAT(kernels_of(c), Contains(testing::StartsWith("bf16 conv")).Times(3));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(Bfloat16Shape, WinogradConvolutionsAreExact) {
  const int channels = 2 * between(16, 26);
  c.batch = 2;
  check_convolution({kBatch, 6, between(9, 10), channels}, {3, 3, channels, 2 * between(16, 26)},
                    {1, {1, 1, 1, 1}});
  EXPECT_THAT(kernels_of(c),
              IsSupersetOf({"bf16 conv 3x3, winograd 2", "bf16 conv 3x3 input gradient, winograd 2"}));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(Bfloat16Shape, GroupedAndDepthwiseConvolutionsAreExact) {
  const int groups = between(2, 20), width = GetParam() % 2 == 0 ? 1 : between(2, 5);
  check_convolution({kBatch, between(3, 9), between(3, 9), groups * width}, {3, 3, width, groups * width},
                    {between(1, 2), padding_below(3), groups});
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(Bfloat16Shape, WideGroupsAreExact) {
  const int groups = between(2, 5), channels = between(9, 26), filters = between(9, 26);
  check_convolution({kBatch, between(3, 9), between(3, 9), groups * channels},
                    {3, 3, channels, groups * filters}, {between(1, 2), padding_below(3), groups});
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(Bfloat16Shape, DepthwiseTilesAreExactAtTheImagesEdges) {
  const int taps = 3 + 2 * (GetParam() % 3), channels = between(2, 40);
  for (const int width : {between(taps, 9), between(10, 20), between(21, 45)}) {
    check_convolution({kBatch, taps, width, channels}, {taps, taps, 1, channels},
                      {between(1, 2), padding_below(taps + 1), channels});
  }
  EXPECT_TRUE(matches_everywhere(c));
}

TEST_P(Bfloat16Shape, PoolsAndSlicesAreExact) {
  const Value x = signs(c, {kBatch, between(4, 9), between(4, 9), between(2, 40)});
  check_exactly(c, max_pool(x, {between(2, 4), between(1, 3), padding_below(2)}), {x});
  check_exactly(c, transpose(slice(x, {0, 1, 0, 1}, {kBatch, 2, 3, 1}), {0, 2, 1, 3}), {x});
  EXPECT_TRUE(matches_everywhere(c));
}

INSTANTIATE_TEST_SUITE_P(Seeded, Bfloat16Shape, testing::Range(0, 10));

TEST(Bfloat16, LargeConvolutionsAreExact) {
  struct Layer {
    Shape images, taps;
    ConvOptions options;
  };
  const Layer layers[] = {
      {{2, 3, 4, 1610}, {1, 1, 1610, 20}, {}},                // slices of depth
      {{3, 31, 27, 20}, {1, 1, 20, 18}, {}},                  // patches in place, and slabs of odd heights
      {{1, 31, 28, 3}, {7, 7, 3, 20}, {2, {3, 3, 3, 3}}},     // a stem, whose rows of taps are padded
      {{1, 6, 6, 136}, {3, 3, 136, 140}, {1, {1, 1, 1, 1}}},  // Winograd in chunks of filters
      {{2, 16, 16, 9}, {3, 3, 9, 17}, {1, {1, 1, 1, 1}}},     // tiles of 4, in floats
  };
  for (const Layer& layer : layers) {
    Case c;
    const Value x = signs(c, layer.images);
    const Value kernel = signs(c, layer.taps);
    check_exactly(c, conv2d(x, kernel, layer.options), {x, kernel});
    EXPECT_TRUE(matches_everywhere(c)) << "layer " << &layer - layers;
  }
}

TEST(Bfloat16, WeightsThatTakeOffTheMeanOfMaximaKeepTheirDigits) {
  Case c = {.batch = 1, .tolerance = 0};
  const Value maxima = max_pool(c.given({kBatch, 2, 2, 2}, std::vector(8, 256.0)), {.size = 2, .stride = 2});
  c.check({conv2d(maxima, c.given({1, 1, 2, 1}, {1 + 0x1p-10, -1}))});
  c.graph = with_mixed_precision(c.graph, BF16);
  EXPECT_EQ(run_case(*make_cpu_backend({.multiplies_bf16 = true}), c).outputs.begin()->second.at(0), 0.25);
}

TEST(Bfloat16, PaddingOfOddRowsDoesNotSpreadNan) {
  for (const int size : {1, 3}) {
    Case c = {.batch = 1};
    std::vector<double> pixels(7 * 7 * 3, 1);
    pixels[(3 * 7 + 3) * 3] = NAN;
    const Value x = cast(c.given({kBatch, 7, 7, 3}, pixels), BF16);
    c.check({conv2d(x, signs(c, {size, size, 3, 5}))});
    EXPECT_TRUE(matches_everywhere(c));
  }
}

// The largest relative error of an output, on any instruction set and kind of processor.
double worst_error(const Case& c, const TensorMap& expected) {
  double worst = 0;
  for (const std::string& set : instruction_sets_to_test()) {
    cpu::use_instruction_set(set);
    for (const CpuOptions& options : kinds_of_processor()) {
      for (const auto& [name, actual] : run_case(*make_cpu_backend(options), c).outputs) {
        const double error = relative_error(actual, expected.at(name));
        worst = std::isnan(error) ? INFINITY : std::max(worst, error);
      }
    }
  }
  return worst;
}

// One rounding errs by 2^-9 / sqrt(3) of a value, or so. This is room for about 7 in a row.
constexpr double kFewRoundings = 0x1p-7;

TEST(Bfloat16, AttentionIsWithinAFewRoundings) {
  for (const auto& [tokens, head_size] : {std::pair(5, 7), {67, 16}, {130, 11}, {2, 70}}) {
    Case c = {.batch = 2};
    const Value qkv = cast(c.normal({kBatch, 1, tokens, 3 * 2 * head_size}, BF16), F32);
    c.check_with_gradients(attention(qkv, 2), {qkv});
    const TensorMap expected = run_case(*make_reference_backend(), c).outputs;
    c.graph = with_mixed_precision(c.graph, BF16);
    EXPECT_THAT(kernels_of(c), IsSupersetOf({"bf16 attention", "bf16 attention gradient"}));
    EXPECT_LT(worst_error(c, expected), kFewRoundings) << tokens << " tokens";
  }
}

// docs/performance.md quotes the recorded errors, which --gtest_output=json shows.
TEST(Bfloat16, ConvolutionsAreWithinAFewRoundings) {
  for (const int stride : {1, 2}) {
    Case c = {.batch = 1};
    const Value x = c.normal({kBatch, 14 * stride, 14 * stride, 128});
    const Value kernel = c.normal({3, 3, 128, 128});
    c.check_with_gradients(conv2d(x, kernel, {stride, {1, 1, 1, 1}}), {x, kernel});
    const TensorMap expected = run_case(*make_reference_backend(), c).outputs;
    c.graph = with_mixed_precision(c.graph, BF16);
    for (const auto& [name, actual] : run_case(*make_cpu_backend({.multiplies_bf16 = true}), c).outputs) {
      const double error = relative_error(actual, expected.at(name));
      RecordProperty((stride == 1 ? "winograd " : "direct ") + name, testing::PrintToString(error));
      EXPECT_LT(error, kFewRoundings) << name;
      EXPECT_GT(error, kFewRoundings / 8) << name;
    }
  }
}

struct Block {
  const char* name;
  Value (*build)(Layers&, Value x, bool training);
  bool is_smooth;  // so that rounding cannot tip a gradient over a kink
};

const Block kBlocks[] = {
    {"residual", [](Layers& layers, Value x, bool training) { return layers.block(x, training); }, false},
    {"inverted",
     [](Layers& layers, Value x, bool training) { return layers.inverted_block(x, silu, training); }, true},
    {"transformer", [](Layers& layers, Value x, bool) { return layers.transformer_block(x); }, true},
    // The sums of a ViT's branches stay in float32, and so its kernels mix the two types.
    {"transformer_on_floats",
     [](Layers& layers, Value x, bool) { return layers.transformer_block(x * layers.c.normal(x.shape())); },
     true},
};

class Bfloat16Block : public testing::TestWithParam<std::tuple<Block, bool>> {
 protected:
  Bfloat16Block() {
    const auto& [block, training] = GetParam();
    const Value stem = layers.conv(c.normal({kBatch, 9, 8, 5}), 1, 20);
    const Value y = layers.conv(block.build(layers, stem, training), 1, 7);
    c.check({y});
    if (!training) return;
    // In one output, since a shift before a norm has a gradient that is all rounding.
    std::vector<Value> flat;
    for (const Value gradient : gradients(reduce_sum(y * c.normal(y.shape())), layers.weights))
      flat.push_back(reshape(gradient, {element_count(gradient.shape())}));
    c.check({concat(flat, 0)});
  }

  Case c;
  Layers layers = {c};
};

TEST_P(Bfloat16Block, FusesAsInFloat32) {
  const auto layers_and_passes = [&] {
    std::vector<std::string> names;
    for (const std::string& name : kernels_of(c)) {
      const bool depends_on_algorithm = name.ends_with("weights") || name.ends_with("total");
      if (!depends_on_algorithm)
        names.push_back(std::regex_replace(name, std::regex("bf16 |, winograd ."), ""));
    }
    return names;
  };
  const std::vector<std::string> in_float32 = layers_and_passes();
  c.graph = with_mixed_precision(c.graph, BF16);
  EXPECT_THAT(layers_and_passes(), testing::UnorderedElementsAreArray(in_float32));
}

TEST_P(Bfloat16Block, StaysNearFloat32) {
  const auto& [block, training] = GetParam();
  const TensorMap expected = run_case(*make_reference_backend(), c).outputs;
  c.graph = with_mixed_precision(c.graph, BF16);
  // The reference rounds after every operator.
  double reference_error = 0;
  for (const auto& [name, rounded] : run_case(*make_reference_backend(), c).outputs)
    reference_error = std::max(reference_error, relative_error(rounded, expected.at(name)));
  const double error = worst_error(c, expected);
  EXPECT_LT(error, (block.is_smooth || !training ? 1.25 : 2) * reference_error);
  EXPECT_GT(error, reference_error / 8);
}

TEST_P(Bfloat16Block, RepeatsExactly) {
  c.graph = with_mixed_precision(c.graph, BF16);
  const auto backend = make_cpu_backend({.threads = 5, .multiplies_bf16 = true});
  const TensorMap first = run_case(*backend, c).outputs;
  for (int run = 0; run < 3; ++run) EXPECT_TRUE(close_to(run_case(*backend, c).outputs, first, 0));
}

INSTANTIATE_TEST_SUITE_P(All, Bfloat16Block, testing::Combine(testing::ValuesIn(kBlocks), testing::Bool()),
                         [](const auto& info) {
                           return std::get<Block>(info.param).name +
                                  std::string(std::get<bool>(info.param) ? "_training" : "_inference");
                         });

TEST(Bfloat16, TrainingTakesAboutHalfTheMemory) {
  Case c;
  Layers layers = {c};
  Value x = layers.conv(c.normal({kBatch, 32, 32, 1}), 3, 32);
  for (int i = 0; i < 4; ++i) x = layers.block(x, true);
  c.check(gradients(reduce_sum(layers.conv(x, 1, 1)), layers.weights));
  const auto arena_bytes = [&](DType dtype) {
    cpu::Plan plan = {.tuning = {.multiplies_bf16 = true}};
    const Graph graph = decompose(with_mixed_precision(c.graph, dtype), cpu::kCompositeKernels);
    const cpu::Ports ports = cpu::lower(bind_batch(graph, 64), plan);
    return static_cast<double>(cpu::plan_memory(plan, ports).arena);
  };
  EXPECT_LT(arena_bytes(BF16), 0.55 * arena_bytes(F32));
}

}  // namespace
}  // namespace resnet
