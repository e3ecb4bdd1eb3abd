#include "train/run/device_trial.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "core/random.h"
#include "core/shape.h"
#include "graph/gradients.h"
#include "graph/passes.h"
#include "nn/body.h"

namespace resnet {
namespace {

/// Small images come in larger batches, so that batch norm has enough values in the last layers too.
int64_t trial_batch_size(const Plan& plan, const ImageShape& image) {
  constexpr int64_t kPixels = int64_t{4} * 224 * 224, kMostImages = 32, kFewestImages = 2;
  return std::clamp(kPixels / image.pixels(), std::min(kFewestImages, plan.micro_batch_size), kMostImages);
}

/// Each channel of each image is a wave of its own, with noise. Noise alone would pool to the same features.
Tensor made_up_images(const Preprocessing& preprocessing, int64_t count, uint64_t seed) {
  constexpr double kLowestMean = 80, kHighestMean = 175, kAmplitude = 50, kNoise = 30, kRadiansInPixel = 0.5;
  const auto [height, width, channels] = preprocessing.shape();
  Tensor images(preprocessing.dtype(), {count, height, width, channels});
  Random random({seed});
  for (int64_t image = 0; image < count; ++image) {
    for (int channel = 0; channel < channels; ++channel) {
      const double mean = random.uniform(kLowestMean, kHighestMean);
      const double down = random.uniform(-kRadiansInPixel, kRadiansInPixel);
      const double across = random.uniform(-kRadiansInPixel, kRadiansInPixel);
      for (int y = 0; y < height; ++y) {
        for (int x = 0; x < width; ++x) {
          const double level =
              mean + kAmplitude * std::sin(down * y + across * x) + random.uniform(-kNoise, kNoise);
          images.set(((image * height + y) * width + x) * channels + channel, level);
        }
      }
    }
  }
  return images;
}

/// Those of examples from all over the training split.
TensorMap some_targets(const Plan& plan, int64_t count) {
  constexpr double kOwnShare = 0.7;
  const DataSplit& split = plan.dataset.train;
  Batch batch;
  for (int64_t row = 0; row < count; ++row) {
    const int64_t index = row * split.size() / count;
    batch.indices.push_back(split.targets.has(index) ? index : Batch::kNoExample);
    if (plan.loss.mixed) batch.mixed_in.push_back({batch.indices.front(), kOwnShare});
  }
  return plan.with_targets(batch, split).targets;
}

TensorMap made_up_inputs(const Plan& plan, const Preprocessing& preprocessing, int64_t count, uint64_t seed) {
  constexpr double kHalfway = 0.5;
  TensorMap inputs = some_targets(plan, count);
  inputs[kImagesInput] = made_up_images(preprocessing, count, seed);
  inputs[kRandomKeyInput] = Tensor(DType::I32, {2}, {1, 2});
  inputs[kProgressInput] = Tensor(DType::F32, {}, {kHalfway});
  Tensor places(DType::I32, {count});
  std::iota(places.values<int32_t>().begin(), places.values<int32_t>().end(), 0);
  inputs[kExampleIndexInput] = places;
  return inputs;
}

/// Values within half of `typical` from it.
Tensor around(double typical, const Variable& variable, uint64_t seed) {
  Tensor values(variable.type.dtype, variable.type.shape);
  Random random({seed, hash_name(variable.name)});
  for (int64_t i = 0; i < values.size(); ++i) values.set(i, typical * random.uniform(0.5, 1.5));
  return values;
}

Tensor made_up_value(Variable variable, uint64_t seed) {
  // A residual branch that would start at or near zero gets a say.
  constexpr double kLeastScale = 0.25;
  // With most of the ReLUs on, few are near enough to their kink for rounding to tip them.
  constexpr double kShift = 1;
  constexpr double kSmallWeight = 0.02;
  Initializer& initializer = variable.initializer;
  switch (variable.role) {
    case Role::NormScale: return around(std::max(initializer.scale, kLeastScale), variable, seed);
    case Role::NormShift: return around(kShift, variable, seed);
    case Role::Kernel:
    case Role::Bias:
    case Role::Embedding:
      if (initializer.scale == 0) initializer = {Initializer::Kind::Normal, kSmallWeight};
      break;
    case Role::Statistic:
    case Role::State: break;
  }
  return initial_value(variable, seed);
}

/// Gives the moving statistics the batch's own. Under their starting values, nothing would be normalised.
void fit_statistics(DeviceTrial& trial, const Network& network, uint64_t seed, Backend& cpu) {
  Graph graph;
  Trace trace = {.graph = graph, .training = true};
  trace_network(network, trace);
  for (const TrackedAverage& average : trace.averages)
    graph.set_output(graph.producer(average.variable.id()).as<LeafAttrs>().name, average.observed);
  if (graph.outputs().empty()) return;
  for (const Variable& variable : graph.variables())
    cpu.set_variable(variable.name, made_up_value(variable, seed));
  for (const auto& [name, value] : cpu.compile(as_single_replica(graph), trial.batch_size)->run(trial.inputs))
    trial.variables[name] = value;
}

Graph logits_and_gradients(const Plan& plan, const Network& network) {
  // Small gradients would vanish in fp16.
  constexpr double kLossScale = 256;
  Graph graph;
  Trace training = training_trace(graph, plan.step);
  training.holds_statistics |= plan.step.classifier_only;
  const ModelOutputs outputs = trace_network(network, training);
  graph.set_output(kTrainingLogits, outputs.logits);

  const std::set<std::string> body =
      plan.step.classifier_only ? body_variables(plan.info.inference) : std::set<std::string>();
  std::vector<std::string> names;
  std::vector<Value> trained;
  for (const Variable& variable : graph.variables()) {
    if (!variable.trainable() || body.contains(variable.name)) continue;
    names.push_back(variable.name);
    trained.push_back(graph.value(graph.variable_id(variable.name)));
  }
  const Value data_loss = reduce_mean(plan.step.objective.losses(outputs.logits));
  const Value loss = outputs.penalty ? data_loss + outputs.penalty : data_loss;
  const std::vector<Value> slopes = gradients(loss * kLossScale, trained);
  for (size_t i = 0; i < names.size(); ++i) graph.set_output(names[i], slopes[i]);

  Trace evaluation = {.graph = graph, .frozen_scopes = plan.step.frozen_scopes};
  graph.set_output(kEvaluationLogits, trace_network(network, evaluation).logits);
  return as_single_replica(graph);
}

}  // namespace

DeviceTrial make_device_trial(const Plan& plan, uint64_t seed, Backend& cpu) {
  const Preprocessing& preprocessing = plan.phases.back().training;
  const Network network = plan.network_for(preprocessing);
  DeviceTrial trial = {.graph = logits_and_gradients(plan, network),
                       .batch_size = trial_batch_size(plan, preprocessing.shape())};
  trial.inputs = made_up_inputs(plan, preprocessing, trial.batch_size, seed);
  for (const Variable& variable : trial.graph.variables())
    trial.variables[variable.name] = made_up_value(variable, seed);
  fit_statistics(trial, network, seed, cpu);
  return trial;
}

}  // namespace resnet
