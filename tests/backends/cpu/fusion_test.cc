// Patterns that the back end fuses, and their near misses, which it must not get wrong.
#include <gmock/gmock.h>

#include <cmath>

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/everywhere.h"
#include "backends/cpu/layers.h"
#include "backends/cpu/recompute.h"
#include "core/random.h"
#include "graph/gradients.h"
#include "graph/passes.h"
#include "resnet/activations.h"
#include "resnet/transformer.h"

namespace resnet {
namespace {

using testing::Contains;
using testing::ElementsAre;
using testing::Not;

TEST(CpuFusion, AnInferenceBlockIsOnlyItsConvolutions) {
  Case c;
  c.check({Layers{c}.block(c.normal({kBatch, 12, 11, 20}), false)});
  EXPECT_THAT(kernels_of(c), ElementsAre("conv 3x3, winograd 4", "conv 1x1"));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuFusion, AnInvertedBlockStoresNoActivationApart) {
  for (Value (*activation)(Value) : {silu, hard_swish, relu6, relu}) {
    Case inference = {.tolerance = 2e-4};
    inference.check(
        {Layers{inference}.inverted_block(inference.normal({kBatch, 9, 8, 20}), activation, false)});
    EXPECT_THAT(kernels_of(inference), Not(Contains("normalise, add, relu")));
    EXPECT_TRUE(matches_everywhere(inference));

    Case training = {.tolerance = 2e-4};
    Layers layers{training};
    const Value x = layers.weight(training.normal({kBatch, 9, 8, 20}));
    const Value y = layers.inverted_block(x, activation, true);
    training.check_with_gradients(y, layers.weights);
    // The block's sum, and the gradient where the gate's two paths meet.
    EXPECT_THAT(kernels_of(training), Contains("normalise, add, relu").Times(2));
    EXPECT_TRUE(matches_everywhere(training));
  }
}

TEST(CpuFusion, ASingleImagesMeansNeedNoPassOfTheirOwn) {
  Case c = {.tolerance = 2e-4};
  c.check({Layers{c}.inverted_block(c.normal({1, 45, 44, 20}), silu, false)});
  EXPECT_THAT(kernels_of(c), Not(Contains("image sums")));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuFusion, TheTwoGradientsOfALargeLayerShareOneSweep) {
  Case c = {.tolerance = 1e-3};
  Layers layers{c};
  const Value x = layers.weight(c.normal({kBatch, 160, 150, 6}));
  const Value wide = silu(layers.norm(layers.conv(x, 1, 17), true));
  c.check_with_gradients(layers.norm(layers.grouped(wide, 3, 17), true), layers.weights);
  EXPECT_THAT(kernels_of(c), Contains("conv 1x1 kernel gradient and input gradient"));
  EXPECT_THAT(kernels_of(c), Contains("depthwise 3x3 kernel gradient and input gradient"));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuFusion, ATransformerBlockStoresNoActivationApart) {
  Case c = {.tolerance = 2e-4};
  Layers layers{c};
  const Value y = layers.transformer_block(layers.weight(c.normal({kBatch, 1, 21, 22})));
  c.check_with_gradients(y, layers.weights);
  EXPECT_THAT(kernels_of(c), Not(Contains("normalise, add, relu")));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuFusion, GelusTanhFormFusesAsTheExactOneDoes) {
  const auto kernels_with = [](Value (*activation)(Value)) {
    Case c = {.tolerance = 2e-4};
    Layers layers{c};
    const Value y = layers.transformer_block(layers.weight(c.normal({kBatch, 1, 21, 22})), activation);
    c.check_with_gradients(y, layers.weights);
    EXPECT_TRUE(matches_everywhere(c));
    return kernels_of(c);
  };
  EXPECT_EQ(kernels_with(gelu_tanh), kernels_with(gelu));
}

TEST(CpuFusion, ActivationsAndGatesReachEveryKindOfReader) {
  for (const bool training : {false, true}) {
    Case c = {.tolerance = 2e-4};
    Layers layers{c};
    const Value x = layers.weight(c.normal({kBatch, 12, 11, 20}));
    const Value active = silu(layers.norm(x, training));
    const Value gated = layers.excited(active);
    const Value y = layers.conv(active, 3, 20) + layers.norm(layers.grouped(gated, 3, 5), training) +
                    layers.excited(gated) + gelu(silu(layers.conv(x, 1, 20))) + silu(gated + active);
    c.check({gated, max_pool(gated), layers.conv(gated, 1, 7, 2), reduce_sum(gated * gated, {1, 2})});
    c.check_with_gradients(y, layers.weights);
    EXPECT_TRUE(matches_everywhere(c));
  }
}

TEST(CpuFusion, GroupsThatShareABlockAreSummedOnce) {
  constexpr int kGroups = 7;
  for (const int width : {3, 12, 24, 41}) {
    for (const int stride : {1, 2}) {
      Case c = {.tolerance = 2e-4};
      Layers layers{c};
      // So few pixels that the threads share out the filters.
      const Value x = layers.weight(c.normal({kBatch, 5, 4, kGroups * width}));
      const Value biased = layers.grouped(x, 1, kGroups) + layers.variable({kGroups * width});
      const Value active = silu(layers.norm(layers.grouped(biased, 3, kGroups) + x, true));
      c.check_with_gradients(layers.norm(layers.grouped(active, 3, kGroups, stride), true), layers.weights);
      // Only the loss's gradient, which no convolution writes, needs a pass for its sums.
      EXPECT_THAT(kernels_of(c), Contains("batch norm sums").Times(1));
      EXPECT_TRUE(matches_everywhere(c)) << "width " << width << ", stride " << stride;
    }
  }
}

TEST(CpuFusion, TrainingBlocksStoreOnlyTheirSums) {
  Case c;
  Layers layers{c};
  const Value y = layers.block(layers.block(c.normal({kBatch, 12, 11, 20}), true), true);
  c.check(gradients(reduce_sum(layers.conv(y, 1, 1)), layers.weights));
  const auto kernels = kernels_of(c);
  EXPECT_THAT(kernels, Contains("normalise, add, relu").Times(2));
  EXPECT_THAT(kernels, Not(Contains("batch norm sums")));
}

TEST(CpuFusion, AnOptimiserIsOnePassInPlace) {
  Case c;
  const Value w = c.variable("w", {300, 211});
  const Value v = c.variable("v", {300, 211});
  const Value gradient = c.normal({300, 211}) + w * 1e-2;
  const Value next_v = v * 0.9 + gradient;
  c.graph.set_update(v, next_v);
  c.graph.set_update(w, w - c.normal({}) * (gradient + next_v * 0.9));
  EXPECT_THAT(kernels_of(c), ElementsAre("elementwise"));
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuFusion, VarianceSurvivesAMeanAThousandTimesTheDeviation) {
  Case c;
  const Value x = c.normal({kBatch, 40, 30, 5}) + 1000;
  const Normalized y = batch_norm_training(stop_gradient(x), c.normal({5}), c.normal({5}), 1e-5);
  c.check({y.mean, y.variance});
  EXPECT_TRUE(matches_everywhere(c));
}

TEST(CpuFusion, NanPassesThroughFusedRelus) {
  Case c;
  Layers layers{c};
  const Value x = c.given({1, 1, 3, 1}, {1, NAN, -1});
  c.check({relu(layers.conv(x, 1, 17)), max_pool(relu(layers.norm(x, false)), {.size = 1, .stride = 1})});
  EXPECT_TRUE(matches_everywhere(c));
}

// Any value may be used again by any later layer, or be an output, so fusions meet every kind of sharing.
class RandomNetwork : public testing::TestWithParam<int> {};

TEST_P(RandomNetwork, MatchesTheReference) {
  Random random({static_cast<uint64_t>(GetParam())});
  Case c;
  c.tolerance = 2e-4;  // a dozen layers forward and back
  Layers layers{c};
  const int64_t width = 3 + random.below(20);
  std::vector<Value> values = {layers.weight(c.normal({kBatch, 7, 6, width}))};
  const auto any = [&] { return values[random.below(std::ssize(values))]; };
  const auto next = [&](Value x) {
    switch (random.below(11)) {
      case 0: return layers.conv(x, 1, width);
      case 1:
      case 2: return layers.conv(x, 3, width);
      case 3: return layers.norm(x * c.normal(x.shape()), true);
      case 4: return layers.norm(layers.conv(x, 1, width), true);
      case 5: return layers.norm(x, false);
      case 6:
      case 7: return relu(x);
      case 8: return x + layers.variable({width});
      default: return x + any();
    }
  };
  for (int layer = 0; layer < 10; ++layer)
    values.push_back(next(random.below(4) > 0 ? values.back() : any()));
  c.check({any()});
  if (GetParam() % 3 == 0) {
    c.check({values.back()});
  } else {
    // Summed into one output, since a bias before batch norm has a gradient that is all rounding.
    std::vector<Value> flat;
    for (Value gradient :
         gradients(reduce_sum(values.back() * c.normal(values.back().shape())), layers.weights)) {
      int64_t size = 1;
      for (int64_t axis : gradient.shape()) size *= axis == kBatch ? 1 : axis;
      flat.push_back(reshape(gradient.shape()[0] == kBatch ? reduce_sum(gradient, {0}) : gradient, {size}));
    }
    c.check({concat(flat, 0)});
  }
  EXPECT_TRUE(matches_everywhere(c));
}

INSTANTIATE_TEST_SUITE_P(Seeded, RandomNetwork, testing::Range(0, 90));

TEST(Recomputing, BlockOutputsGivesTheSameBits) {
  for (const bool training : {true, false}) {
    Case c;
    Layers layers = {c};
    const Value stem = relu(layers.norm(layers.conv(c.normal({kBatch, 9, 8, 5}), 3, 19), training));
    const Value y = layers.block(layers.block(layers.block(stem, training), training), training);
    c.check_with_gradients(y, layers.weights);
    const auto passes = [&] { return std::ranges::count(kernels_of(c), "normalise, add, relu"); };
    const Outcome kept = run_case(*make_cpu_backend({.threads = 2}), c);
    const int64_t passes_when_kept = passes();

    c.graph = cpu::recompute_block_outputs(bind_batch(c.graph, c.batch), /*least_bytes=*/0);
    EXPECT_TRUE(close_to(run_case(*make_cpu_backend({.threads = 2}), c).outputs, kept.outputs, 0));
    EXPECT_GE(passes(), passes_when_kept + 3);
  }
}

}  // namespace
}  // namespace resnet
