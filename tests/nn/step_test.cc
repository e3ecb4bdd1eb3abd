#include "nn/step.h"

#include <cmath>

#include <algorithm>
#include <numeric>
#include <set>
#include "backends/cases/case.h"
#include "backends/reference/reference_backend.h"
#include "core/random.h"
#include "nn/averages.h"
#include "nn/body.h"
#include "nn/drop_block.h"
#include "nn/layer_decay.h"
#include "nn/stochastic_depth.h"
#include "support/errors.h"
#include "tasks/task.h"

namespace resnet {
namespace {

constexpr int64_t kExamples = 8;

ModelOutputs with_norm_and_dropout(const Scope& scope, Value images, const ModelContext& context) {
  const Value x = conv(scope / "body" / "conv", images, {.filters = 5, .stride = 2});
  const Value features = global_mean(relu(batch_norm(scope / "body" / "norm", x, {.decay = 0.75})));
  return {dense(scope / "top", dropout(scope / "drop", features, 0.25), {.units = context.classes}),
          features};
}

ModelOutputs without_norm(const Scope& scope, Value images, const ModelContext& context) {
  return {dense(scope / "top", dropout(scope / "drop", flatten(images), 0.25), {.units = context.classes})};
}

Network network_of(const ModelFunction& function) {
  return {
      function, {.classes = 3}, {DType::U8, {kBatch, 6, 4, 2}}, {.mean = {100, 140}, .deviation = {50, 70}}};
}

StepBatch some_batch(float weight = 1) {
  Tensor labels(DType::I32, {kExamples});
  StepBatch batch = {Tensor(DType::U8, {kExamples, 6, 4, 2}),
                     {{"labels", labels},
                      {"weights", Tensor(DType::F32, {kExamples}, std::vector<double>(kExamples, weight))}}};
  Random random({7});
  for (uint8_t& pixel : batch.images.values<uint8_t>()) pixel = static_cast<uint8_t>(random.below(256));
  for (int32_t& label : labels.values<int32_t>()) label = static_cast<int32_t>(random.below(3));
  return batch;
}

Objective cross_entropy(const LossOptions& options = {}) {
  return task_named("multiclass").objective(options);
}

StepOptions with_objective(StepOptions options) {
  if (!options.objective.losses) options.objective = cross_entropy();
  return options;
}

struct Trainee {
  explicit Trainee(const StepOptions& options, const ModelFunction& function = with_norm_and_dropout)
      : backend(make_reference_backend(options.replicas)),
        graphs(build_step(network_of(function), with_objective(options))),
        step(*backend, graphs, kExamples / options.micro_batches / options.replicas) {
    initialize_variables(*backend, graphs.variables, 1);
  }
  TensorMap take(const StepBatch& batch = some_batch()) { return step.start(batch, 0.1, 1, steps_taken++)(); }
  TensorMap state(std::string_view prefix = "") const {
    TensorMap tensors;
    for (const Variable& variable : graphs.variables) {
      if (variable.name.starts_with(prefix)) tensors[variable.name] = backend->get_variable(variable.name);
    }
    return tensors;
  }

  std::unique_ptr<Backend> backend;
  StepGraphs graphs;
  TrainStep step;
  int64_t steps_taken = 0;
};

void expect_same_training(Trainee& a, Trainee& b) {
  for (int step = 0; step < 3; ++step) EXPECT_TRUE(close_to(a.take(), b.take(), 1e-5));
  EXPECT_TRUE(close_to(a.state(), b.state(), 1e-4));
}

TEST(Step, ReplicasEqualOneDeviceWithAsManyMicroBatches) {
  for (const auto& [replicas, micro_batches] : {std::pair(4, 1), {2, 2}}) {
    Trainee spread(
        {.optimizer = {.weight_decay = 0.01}, .micro_batches = micro_batches, .replicas = replicas});
    Trainee alone({.optimizer = {.weight_decay = 0.01}, .micro_batches = 4});
    expect_same_training(spread, alone);
  }
}

TEST(Step, WithoutBatchNormMicroBatchesChangeNothing) {
  Trainee whole({.objective = cross_entropy({.label_smoothing = 0.1})}, without_norm);
  Trainee parts({.objective = cross_entropy({.label_smoothing = 0.1}), .micro_batches = 2}, without_norm);
  EXPECT_FALSE(whole.graphs.accumulate);
  expect_same_training(whole, parts);
}

TEST(Step, MovingStatisticsTakeTheMeanOverGroupsOfTheUnbiasedVariance) {
  const ModelFunction first_pixel = [](const Scope& scope, Value images, const ModelContext& context) {
    const Value x = slice(flatten(images), {0, 0}, {kBatch, 1});
    return ModelOutputs{
        dense(scope / "top", batch_norm(scope / "norm", x, {.decay = 0.75}), {.units = context.classes})};
  };
  Trainee trainee({.micro_batches = 2}, first_pixel);
  StepBatch batch = some_batch();
  // Normalised, the groups are 0 0 0 2 and -1 -1 3 3: means 0.5 and 1, unbiased variances 1 and 16/3.
  const std::vector<int> pixels = {100, 100, 100, 200, 50, 50, 250, 250};
  for (int64_t row = 0; row < kExamples; ++row) batch.images.set(row * 48, pixels[row]);
  trainee.take(batch);
  EXPECT_NEAR(trainee.state().at("norm/moving_mean").at(0), 0.25 * 0.75, 1e-6);
  EXPECT_NEAR(trainee.state().at("norm/moving_variance").at(0), 0.75 + 0.25 * (1 + 16.0 / 3) / 2, 1e-6);
}

TEST(Step, AFrozenScopeKeepsItsValuesAndGetsNoSlots) {
  Trainee trainee(
      {.optimizer = {.weight_decay = 0.1, .decay_scope = DecayScope::All}, .frozen_scopes = {"body"}});
  const TensorMap body = trainee.state("body"), top = trainee.state("top");
  trainee.take();
  EXPECT_TRUE(close_to(trainee.state("body"), body, 0));
  EXPECT_FALSE(close_to(trainee.state("top"), top, 1e-3));
  EXPECT_TRUE(trainee.state("optimizer/velocity/body").empty());
  EXPECT_THAT(error_of([] { Trainee({.frozen_scopes = {"body", "top"}}); }), HasSubstr("nothing to train"));
}

TEST(Step, HeldStatisticsStayWhileTheirScaleLearnsAndExamplesDoNotMix) {
  Trainee whole({.holds_statistics = true});
  Trainee parts({.micro_batches = 4, .holds_statistics = true});
  const TensorMap statistics = whole.state("body/norm/moving"), scale = whole.state("body/norm/gamma");
  expect_same_training(whole, parts);
  EXPECT_EQ(statistics.size(), 2);
  EXPECT_TRUE(close_to(whole.state("body/norm/moving"), statistics, 0));
  EXPECT_FALSE(close_to(whole.state("body/norm/gamma"), scale, 1e-4));
}

/// The L2 norm of what one step does to the variables whose names begin with one of `prefixes`.
double length_of_step(const StepOptions& options,
                      const std::vector<std::string>& prefixes = {"body", "top"}) {
  Trainee trainee(options);
  TensorMap before;
  for (const std::string& prefix : prefixes) before.merge(trainee.state(prefix));
  trainee.take();
  double squares = 0;
  for (const auto& [name, old] : before) {
    const Tensor now = trainee.backend->get_variable(name);
    for (int64_t i = 0; i < old.size(); ++i) squares += std::pow(now.at(i) - old.at(i), 2);
  }
  return std::sqrt(squares);
}

TEST(Step, ClippingLimitsTheNormOfTheWholeBatchsTrueGradient) {
  constexpr double kRate = 0.1;
  const double unclipped = length_of_step({.holds_statistics = true});
  const double limit = unclipped / kRate / 4;
  EXPECT_NEAR(length_of_step({.holds_statistics = true, .largest_gradient_norm = 8 * limit}), unclipped,
              1e-6);
  StepOptions options = {.holds_statistics = true, .largest_gradient_norm = limit};
  EXPECT_NEAR(length_of_step(options), kRate * limit, 1e-6);
  options.micro_batches = options.replicas = 2;
  options.loss_scale = LossScale{.initial = 1024};
  EXPECT_NEAR(length_of_step(options), kRate * limit, 1e-6);
}

TEST(Step, LayerDecaySlowsEachEarlierLayer) {
  for (const auto& [layer, share] : {std::pair("top", 1.0), {"body", 0.25}}) {
    EXPECT_NEAR(length_of_step({.holds_statistics = true, .layer_decay = 0.25}, {layer}),
                share * length_of_step({.holds_statistics = true}, {layer}), 1e-6);
  }
  Graph model;
  const std::map<std::string, double> expected = {
      {"a_stem/conv/kernel", 0.125},       {"a_stem/norm/gamma", 0.125},
      {"stage1/block1/conv/kernel", 0.25}, {"stage1/block2/conv/kernel", 0.5},
      {"stage1/block2/norm/gamma", 0.5},   {"top", 1}};
  for (const auto& [name, scale] : expected) model.variable({name, {DType::F32, {1}}, {}, Role::Kernel});
  EXPECT_EQ(layer_rate_scales(model, 0.5), expected);
}

TEST(Step, StochasticDepthDropsWholeExamplesAndKeepsTheMean) {
  constexpr int kSteps = 250;
  const ModelFunction counts = [](const Scope& scope, Value images, const ModelContext& context) {
    const Value branch = drop_path(scope, 0 * images + 1, 0.2);
    const auto record = [&](const char* name, Value each) {
      const Value total = scope.variable(name, {}, {}, Role::Statistic);
      scope.track_average(total, total + reduce_mean(each) / kSteps, 0);
    };
    record("largest", reduce_max(branch, {1, 2, 3}));
    record("smallest", reduce_min(branch, {1, 2, 3}));
    record("kept", sign(branch));
    return without_norm(scope, images, context);
  };
  Trainee trainee({}, counts);
  for (int step = 0; step < kSteps; ++step) trainee.take();
  const TensorMap means = trainee.state();
  EXPECT_EQ(means.at("largest").at(0), means.at("smallest").at(0));
  EXPECT_NEAR(means.at("kept").at(0), 0.8, 0.03);
  EXPECT_NEAR(means.at("largest").at(0), means.at("kept").at(0) / 0.8, 1e-4);
  EXPECT_EQ(drop_path_rate(0.3, 0, 4), 0);
  EXPECT_DOUBLE_EQ(drop_path_rate(0.3, 3, 4), 0.3);
}

TEST(Step, TheClassifierAloneOnFeaturesEqualsAFrozenBodyOnImages) {
  Trainee on_images({.frozen_scopes = {"body"}});
  Trainee on_features({.classifier_only = true});
  StepBatch batch = some_batch();
  const Graph inference = inference_graph(network_of(with_norm_and_dropout));
  batch.images = on_features.backend->compile(inference, kExamples)
                     ->run({{kImagesInput, batch.images}})
                     .at(kFeaturesOutput);
  EXPECT_TRUE(close_to(on_features.take(batch), on_images.take(), 1e-6));
  EXPECT_TRUE(close_to(on_features.state(), on_images.state(), 1e-6));
  EXPECT_THAT(error_of([] { Trainee({.classifier_only = true}, without_norm); }),
              HasSubstr("return its features"));
}

// The stored value must be the whole residual stream, and must come before the dropout.
TEST(Step, StoredActivationsTrainAsTheFrozenLayersOnImagesDo) {
  const ModelFunction residual = [](const Scope& scope, Value images, const ModelContext& context) {
    Value x = relu(batch_norm(scope / "body/norm", conv(scope / "body/conv", images, {.filters = 5})));
    x = x + conv(scope / "body/branch", x, {.filters = 5});
    x = x + conv(scope / "late", dropout(scope / "drop", relu(x), 0.25), {.filters = 5});
    return ModelOutputs{dense(scope / "top", global_mean(x), {.units = context.classes})};
  };
  const StepOptions options = {.frozen_scopes = {"body"}, .from_activations = true};
  Trainee on_images({.frozen_scopes = {"body"}}, residual), on_activations(options, residual);
  const Graph frozen = frozen_part(network_of(residual), options);
  EXPECT_EQ(std::ranges::count(frozen.nodes(), Op::Conv2d, &Node::op), 2);
  StepBatch batch = some_batch();
  batch.images = on_activations.backend->compile(frozen, kExamples)
                     ->run({{kImagesInput, batch.images}})
                     .at(kFeaturesOutput);
  EXPECT_EQ(batch.images.shape(), (Shape{kExamples, 120}));
  EXPECT_TRUE(close_to(on_activations.take(batch), on_images.take(), 1e-6));
  EXPECT_TRUE(close_to(on_activations.state(), on_images.state(), 1e-6));
}

TEST(Step, OnFeaturesAPenaltyStillShapesTheClassifier) {
  // One term is on the images, one on a layer that only the penalty has, and one on the classifier.
  const ModelFunction penalised = [](const Scope& scope, Value images, const ModelContext& context) {
    ModelOutputs outputs = with_norm_and_dropout(scope, images, context);
    const Value side = dense(scope / "side", flatten(images), {.units = 2});
    outputs.penalty =
        reduce_mean(images * images) + reduce_mean(side * side) + reduce_mean(abs(outputs.logits));
    return outputs;
  };
  Trainee on_images({.frozen_scopes = {"body"}}, penalised);
  Trainee on_features({.classifier_only = true}, penalised);
  Trainee unpenalised({.classifier_only = true});
  StepBatch batch = some_batch();
  batch.images = on_features.backend->compile(inference_graph(network_of(penalised)), kExamples)
                     ->run({{kImagesInput, batch.images}})
                     .at(kFeaturesOutput);
  const TensorMap side = on_features.state("side");
  on_images.take();
  EXPECT_TRUE(close_to(on_features.take(batch), unpenalised.take(batch), 1e-6));
  EXPECT_TRUE(close_to(on_features.state("top"), on_images.state("top"), 1e-6));
  EXPECT_FALSE(close_to(on_features.state("top"), unpenalised.state("top"), 1e-3));
  EXPECT_TRUE(close_to(on_features.state("side"), side, 0));
}

TEST(Step, ALossScaleCancelsOut) {
  Trainee plain({}), scaled({.loss_scale = LossScale{1024, false}});
  plain.take();
  EXPECT_EQ(scaled.take().at(kSkippedOutput).at(0), 0);
  EXPECT_TRUE(close_to(scaled.state(), plain.state(), 1e-6));
}

TEST(Step, AnOverflowHalvesTheScaleAndChangesNothingElse) {
  Trainee trainee(
      {.optimizer = {Optimizer::Adam}, .micro_batches = 2, .dtype = DType::F16, .loss_scale = LossScale{64}});
  trainee.take();
  TensorMap expected = trainee.state();
  const TensorMap outputs = trainee.take(some_batch(1e6));
  EXPECT_EQ(outputs.at(kSkippedOutput).at(0), 1);
  EXPECT_TRUE(std::isfinite(outputs.at(kLossOutput).at(0)));
  expected["loss_scale/scale"] = Tensor(DType::F32, {}, {32});
  expected["loss_scale/steps_without_overflow"] = Tensor(DType::F32, {});
  EXPECT_TRUE(close_to(trainee.state(), expected, 0));
  EXPECT_EQ(trainee.take().at(kSkippedOutput).at(0), 0);
}

TEST(Step, ADynamicScaleDoublesAfterTwoThousandGoodSteps) {
  Trainee trainee({.loss_scale = LossScale{64}});
  trainee.backend->set_variable("loss_scale/steps_without_overflow", Tensor(DType::F32, {}, {1998}));
  for (double expected : {64, 64, 128, 128}) EXPECT_EQ(trainee.take().at(kLossScaleOutput).at(0), expected);
}

TEST(Step, AnAbandonedStepLeavesTheVariables) {
  Trainee trainee({.micro_batches = 4});
  const TensorMap before = trainee.state();
  int asked = 0;
  EXPECT_FALSE(trainee.step.start(some_batch(), 0.1, 1, 0, [&] { return ++asked == 3; }));
  EXPECT_TRUE(close_to(trainee.state(), before, 0));
}

TEST(Layers, DropoutKeepsTheMeanInTrainingAndDoesNothingOtherwise) {
  Graph graph;
  Trace trace = {.graph = graph, .training = true};
  const Value ones = graph.input("ones", {DType::F32, {kBatch, 4000}});
  EXPECT_EQ(dropout(Scope(trace).freeze(), ones, 0.25).id(), ones.id());
  const Value dropped = dropout(Scope(trace) / "drop", ones, 0.25);
  graph.set_output("mean", reduce_mean(dropped));
  graph.set_output("share", reduce_mean(sign(dropped)));
  const TensorMap outputs = make_reference_backend()->compile(graph, 1)->run(
      {{"ones", Tensor(DType::F32, {1, 4000}, std::vector(4000, 1.0))},
       {kRandomKeyInput, Tensor(DType::I32, {2})},
       {kExampleIndexInput, Tensor(DType::I32, {1})}});
  EXPECT_NEAR(outputs.at("share").at(0), 0.75, 0.02);
  EXPECT_NEAR(outputs.at("mean").at(0), 1, 0.03);
}

TEST(Network, WrongLogitsAreRefusedWithBothShapes) {
  const ModelFunction five_classes = [](const Scope& scope, Value images, const ModelContext& /*context*/) {
    return ModelOutputs{dense(scope / "top", flatten(images), {.units = 5})};
  };
  EXPECT_THAT(error_of([&] { inference_graph(network_of(five_classes)); }),
              HasSubstr("[batch, 3], not F32[batch, 5]"));
}

TEST(Step, AnAverageFollowsWeightsAndStatisticsAsInTensorFlow) {
  Trainee trainee({.average_decay = 0.2});
  for (const char* name : {"top/kernel", "body/norm/moving_mean"}) {
    const std::string averaged = Averages(trainee.graphs.variables).model_name(name);
    ASSERT_NE(averaged, name);
    for (int step = 0; step < 3; ++step) {
      const double before = trainee.state().at(averaged).at(1), t = static_cast<double>(trainee.steps_taken);
      const double decay = std::min(0.2, (1 + t) / (10 + t));
      trainee.take();
      EXPECT_NEAR(trainee.state().at(averaged).at(1),
                  decay * before + (1 - decay) * trainee.state().at(name).at(1), 1e-6);
    }
  }
}

TEST(Step, AMixedLossIsTheWeightedSumOfBothLabels) {
  StepBatch first = some_batch(0.7F), second = some_batch(0.3F);
  for (int32_t& label : second.targets.at("labels").values<int32_t>()) label = (label + 1) % 3;
  const auto loss = [](bool mixed, const StepBatch& batch) {
    return Trainee({.objective = cross_entropy({.label_smoothing = 0.1, .mixed = mixed})})
        .take(batch)
        .at(kLossOutput)
        .at(0);
  };
  StepBatch both = first;
  both.targets["other_labels"] = second.targets.at("labels");
  both.targets["other_weights"] = second.targets.at("weights");
  EXPECT_NEAR(loss(true, both), loss(false, first) + loss(false, second), 1e-6);
}

TEST(Layers, DropBlockZeroesWholeSquaresMoreAndMoreAndKeepsTheMean) {
  constexpr int64_t kHeight = 14, kWidth = 11, kChannels = 200, kSize = 4;
  const ModelFunction keeps_the_mask = [](const Scope& scope, Value images, const ModelContext& context) {
    const Value zero = 0 * reduce_mean(images, {1, 2, 3}, true);
    const Value mask =
        drop_block(scope, broadcast_to(zero + 1, {kBatch, kHeight, kWidth, kChannels}), kSize, 0.1);
    const Value seen = reduce_sum(mask, {0});
    scope.track_average(scope.variable("mask", seen.shape(), {}, Role::Statistic), seen, 0);
    return without_norm(scope, images, context);
  };
  const auto backend = make_reference_backend();
  const StepGraphs graphs =
      build_step(network_of(keeps_the_mask), {.objective = cross_entropy(), .total_steps = 100});
  initialize_variables(*backend, graphs.variables, 1);
  TrainStep step(*backend, graphs, 1);
  for (const int done : {0, 50, 100}) {
    const TensorMap targets = {{"labels", Tensor(DType::I32, {1})}, {"weights", Tensor(DType::F32, {1})}};
    step.start({Tensor(DType::U8, {1, 6, 4, 2}), targets}, 0, 1, done)();
    const Tensor mask = backend->get_variable("mask");
    std::set<int64_t> in_squares;
    for (int64_t corner = 0; corner < mask.size(); ++corner) {
      if (corner / kChannels / kWidth > kHeight - kSize || corner / kChannels % kWidth > kWidth - kSize)
        continue;
      std::vector<int64_t> square(kSize * kSize);
      for (int64_t i = 0; i < kSize * kSize; ++i)
        square[i] = corner + (i / kSize * kWidth + i % kSize) * kChannels;
      if (std::ranges::all_of(square, [&](int64_t at) { return mask.at(at) == 0; }))
        in_squares.insert(square.begin(), square.end());
    }
    const std::span<const float> values = mask.values<float>();
    const auto size = static_cast<double>(mask.size());
    EXPECT_EQ(std::ranges::count(values, 0.0F), in_squares.size());
    EXPECT_NEAR(static_cast<double>(in_squares.size()) / size, 0.001 * done, 0.0002 * done);
    EXPECT_NEAR(std::accumulate(values.begin(), values.end(), 0.0) / size, 1, 1e-4);
  }
}

}  // namespace
}  // namespace resnet
