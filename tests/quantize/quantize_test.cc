#include "quantize/quantize.h"

#include <gmock/gmock.h>

#include "backends/cpu/cpu_backend.h"
#include "graph/quantization.h"
#include "nn/network.h"
#include "quantize/agreement.h"
#include "quantize/stored_weights.h"

namespace resnet {
namespace {

Tensor normal(const Shape& shape, uint64_t seed, double deviation = 1) {
  Random random({seed});
  Tensor tensor(DType::F32, shape);
  for (int64_t i = 0; i < tensor.size(); ++i) tensor.set(i, random.normal() * deviation);
  return tensor;
}

TEST(ChannelRanges, EachChannelHasItsOwnLevelsAndASilentOneHasRoom) {
  ChannelRanges ranges(4);
  const Tensor image(DType::F32, {1, 1, 2, 4}, {0, -3, 0, 0, 8, 9, 0, 100});
  ranges.add(image);
  ranges.add(image);
  const auto [scale, zero_point] = ranges.levels();
  EXPECT_THAT(zero_point.values<uint8_t>(), testing::ElementsAre(0, 64, 0, 0));
  EXPECT_THAT(scale.values<float>(), testing::ElementsAre(8.0F / 255, 12.0F / 255, 4.0F / 255, 100.0F / 255));
}

TEST(ChannelRanges, WidenWhereTheImagesDiffer) {
  ChannelRanges ranges(2);
  ranges.add(Tensor(DType::F32, {1, 2}, {1, 10}));
  ranges.add(Tensor(DType::F32, {1, 2}, {2, 20}));
  EXPECT_GE(ranges.levels().scale.at(0) * kHighestLevel, 3.99);
}

TEST(ChannelRanges, TheSymmetricFormHasOneScaleAndIsCentred) {
  ChannelRanges ranges(2);
  ranges.add(Tensor(DType::F32, {1, 2}, {-254, 10}));
  const auto [scale, zero_point] = ranges.levels(LevelForm::Symmetric);
  EXPECT_THAT(scale.values<float>(), testing::ElementsAre(2, 2));
  EXPECT_THAT(zero_point.values<uint8_t>(), testing::ElementsAre(128, 128));
}

TEST(StoredWeights, ComeBackWithinHalfAStepOfEachFiltersOwn) {
  constexpr int64_t kFilters = 8;
  Checkpoint model;
  Tensor& kernel = model.tensors["kernel"] = normal({200, kFilters}, 3);
  // The first filter is dead, and each of the others is ten times the last.
  for (int64_t i = 0; i < kernel.size(); ++i)
    kernel.set(i, i % kFilters == 0 ? 0 : std::clamp(kernel.at(i), -1.0, 1.0) * std::pow(10, i % kFilters));
  model.inference.set_output(
      "kernel", model.inference.variable({.name = "kernel", .type = {DType::F32, kernel.shape()}}));
  const StoredWeights wide = weights_in_16_bits(model).at(0);
  for (const auto& [weights, steps] : {std::pair(wide, 127.0 * 254), {wide.in_8_bits(), 127.0}}) {
    const Checkpoint stored = with_stored_weights(model, {&weights, 1});
    EXPECT_FALSE(stored.tensors.contains("kernel"));
    const std::unique_ptr<Backend> backend = make_cpu_backend();
    for (const auto& [name, tensor] : stored.tensors) backend->set_variable(name, tensor);
    const Tensor back = backend->compile(stored.inference, 1)->run({}).at("kernel");
    for (int64_t i = 0; i < kernel.size(); ++i)
      ASSERT_NEAR(back.at(i), kernel.at(i),
                  i % kFilters == 0 ? 0 : 0.51 * std::pow(10, i % kFilters) / steps);
  }
}

struct RoundedLayer {
  QuantizableLayer layer = {.name = "layer", .window = {3, 3, 1, {}, 12, 12}, .channels = 5, .filters = 9};
  Tensor kernel = normal({3, 3, 5, 9}, 1);
  Tensor image = normal({1, 12, 12, 5}, 2, 0.1);
  QuantizedWeights weights;

  RoundedLayer() {
    for (float& value : image.values<float>()) value += 1;  // so that all inputs go together
    ThreadPool pool(2);
    PatchMoments moments(layer);
    moments.add(image, 1000, pool);
    weights = quantize_weights(layer, kernel, Tensor(DType::F32, {5}, {1, 1, 1, 1, 1}),
                               std::move(moments).finish(pool), pool);
  }
  double level(int64_t input, int64_t filter) const {
    return weights.kernel.at(input * layer.filters + filter) - kKernelZeroPoint;
  }
};

TEST(QuantizedWeights, KeepTheLimitOnQuads) {
  const RoundedLayer rounded;
  constexpr int64_t kTapRow = 15;
  double largest = 0;
  for (int64_t filter = 0; filter < rounded.layer.filters; ++filter) {
    std::map<std::tuple<int64_t, int64_t, bool>, double> totals;
    for (int64_t input = 0; input < rounded.layer.depth(); ++input) {
      const double level = rounded.level(input, filter);
      largest = std::max(largest,
                         totals[{input / kTapRow, quad_of(input % kTapRow), level < 0}] += std::abs(level));
    }
  }
  EXPECT_EQ(largest, kQuadLimit);
}

TEST(QuantizedWeights, MakeUpForEachOthersErrors) {
  const RoundedLayer rounded;
  double ours = 0, of_nearest = 0;
  for (int64_t filter = 0; filter < rounded.layer.filters; ++filter) {
    double our_error = 0, error_of_nearest = 0;  // on a patch of ones
    for (int64_t input = 0; input < rounded.layer.depth(); ++input) {
      const double exact =
          rounded.kernel.at(input * rounded.layer.filters + filter) / rounded.weights.filter_scale.at(filter);
      our_error += rounded.level(input, filter) - exact;
      error_of_nearest += std::round(exact) - exact;
    }
    ours += std::abs(our_error);
    of_nearest += std::abs(error_of_nearest);
  }
  EXPECT_LT(ours, of_nearest / 3);
}

TEST(Agreement, FollowsTheTaskAndItsThresholds) {
  Matrix exact(2, 2, "logits"), rounded(2, 2, "logits");
  exact[0][0] = 1, rounded[0][0] = 0.6F;
  exact[1][0] = 3, rounded[1][0] = 3;
  exact[1][1] = -0.1F, rounded[1][1] = 0.1F;
  EXPECT_THAT(same_answers({}, exact, rounded), testing::ElementsAre(true, true));
  EXPECT_THAT(same_answers({.task = "multilabel"}, exact, rounded), testing::ElementsAre(true, false));
  EXPECT_THAT(same_answers({.calibration = {.thresholds = {{1, 0.3F}}}}, exact, rounded),
              testing::ElementsAre(false, true));
  EXPECT_EQ(expected_disagreement({}, exact, rounded), 1.0 / 32);  // one of 2 rows, one way of 2, at 8 times
}

TEST(Coverage, AClassIsReachedIfSomeImagesGetItAndOthersDoNot) {
  const std::vector<AnsweredClasses> answers = {{0, 2}, {0}, {0, 2, 5}};
  EXPECT_THAT(classes_reached(answers), testing::ElementsAre(2, 5));
}

TEST(Coverage, TakesMostOfAFewClassesAndTenOfMany) {
  for (const auto& [classes, needed] : {std::pair(2, 2), {3, 2}, {10, 6}, {1000, 10}})
    EXPECT_EQ(classes_to_reach({.classes = std::vector<std::string>(classes)}), needed);
}

TEST(Coverage, FindsARareClassThatRoundingLoses) {
  std::vector<AnsweredClasses> exact(200, {0}), rounded(200, {0});
  exact[0] = exact[1] = exact[2] = rounded[0] = {1};
  EXPECT_FALSE(find_lost_class(exact, rounded));
  exact[3] = {1};
  const LostClass lost = find_lost_class(exact, rounded).value();
  EXPECT_EQ(std::tuple(lost.index, lost.images, lost.kept), std::tuple(1, 4, 1));
}

// With `offset`, the second layer reads a faint signal on top of a large one, which levels cannot hold.
Checkpoint three_layers(double offset) {
  Checkpoint model;
  model.classes = {"a", "b", "c", "d"};
  Graph& graph = model.inference;
  const auto layer = [&](Value x, const std::string& name, int64_t filters) {
    const Tensor& kernel = model.tensors[name + "/kernel"] =
        normal({1, 1, x.shape()[3], filters}, hash_name(name), 0.2);
    return conv2d(x, graph.variable({name + "/kernel", {DType::F32, kernel.shape()}}));
  };
  const Value first = layer(graph.input(kImagesInput, {DType::F32, {kBatch, 4, 4, 8}}), "first", 32);
  const Value second = layer(first + offset, "second", 8);
  const Value third = layer(second - reduce_mean(second, {1}, true), "third", 32);
  graph.set_output(kLogitsOutput, reduce_mean(slice(third, {0, 0, 0, 0}, {kBatch, 1, 4, 4}), {1, 2}));
  return model;
}

Quantization quantized(const Checkpoint& model) {
  QuantizationImages images;
  uint64_t seed = 0;
  for (std::vector<Tensor>* part : {&images.calibration, &images.tuning, &images.check}) {
    while (part->size() < 200) part->push_back(normal({1, 4, 4, 8}, ++seed));
  }
  return quantize_model(model, images, *make_cpu_backend({.threads = 2}), [](auto...) {});
}

TEST(QuantizeModel, KeepsASensitiveLayerInFloat) {
  const auto [model, report] = quantized(three_layers(/*offset=*/300));
  EXPECT_THAT(report.float_layers, testing::ElementsAre("second"));
  EXPECT_GE(report.agreement(), 0.97);
  EXPECT_TRUE(model.tensors.contains("second/kernel"));
  EXPECT_FALSE(model.tensors.contains("first/kernel"));
}

TEST(QuantizeModel, AnImageThatBecomesUnknownDisagrees) {
  Checkpoint model = three_layers(0);
  Graph& graph = model.inference;
  const Value logits = graph.value(graph.outputs().at(kLogitsOutput));
  graph.set_output(kFeaturesOutput, logits);
  const int64_t agreed_without_rule = quantized(model).report.agreed;
  // Half of the images lie on each side of this limit.
  model.calibration.unknown = {.references = Tensor(DType::F32, {1, 4}, {1, 0, 0, 0}),
                               .least_familiarity = 0};
  EXPECT_LT(quantized(model).report.agreed, agreed_without_rule);
}

TEST(QuantizeModel, RepeatsExactly) {
  EXPECT_EQ(weights_sha256(quantized(three_layers(0)).model),
            weights_sha256(quantized(three_layers(0)).model));
}

}  // namespace
}  // namespace resnet
