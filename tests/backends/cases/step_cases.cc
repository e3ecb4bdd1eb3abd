#include "backends/cases/step_cases.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>

#include "backends/reference/reference_backend.h"
#include "core/error.h"
#include "core/random.h"
#include "models/resnet/network.h"
#include "tasks/task.h"

namespace resnet {
namespace {

constexpr int kClasses = 7;
constexpr int kStepsCompared = 3;
constexpr double kRate = 0.05;

// One ReLU that rounding tips the other way changes a small network's gradient by about a percent. So batches
// are drawn until the expected side has no ReLU input this close to zero.
constexpr double kKinkMargin = 1e-5;
constexpr const char* kMarginOutput = "kink_margin";

StepCase described_case(const std::string& name, const ModelFunction& function, const Shape& images,
                        Optimizer optimizer) {
  return {name,
          {function, {.classes = kClasses}, {DType::U8, images}, {{120, 125, 115}, {70, 75, 80}}},
          {.optimizer = {.kind = optimizer, .weight_decay = 0.01},
           .objective = task_named("multiclass").objective({.label_smoothing = 0.1})}};
}

StepCase resnet_case(int size, const std::string& version, Optimizer optimizer, double stochastic_depth = 0) {
  ResNetArchitecture architecture =
      resolve_architecture({.resnet_size = size, .resnet_version = version, .classes = kClasses});
  architecture.filters = 4;
  architecture.zero_gamma = version != "2";  // see `starting_state`
  const auto function = [architecture, stochastic_depth](Scope scope, Value images,
                                                         const ModelContext& context) {
    return ModelOutputs{
        build_resnet(scope, images, architecture, context.batch_norm_decay, {}, stochastic_depth).logits};
  };
  const Shape images = size == 20 ? Shape{kBatch, 14, 11, 3} : Shape{kBatch, 49, 36, 3};
  return described_case(fmt::format("resnet{}_v{}", size, version), function, images, optimizer);
}

StepCase fine_tuning_case(int size, const std::string& version, double stochastic_depth) {
  StepCase c = resnet_case(size, version, Optimizer::Momentum, stochastic_depth);
  c.name += "_fine_tuned";
  c.options.holds_statistics = true;
  c.options.layer_decay = 0.9;
  c.options.largest_gradient_norm = 0.1;
  return c;
}

ModelOutputs plain_network(Scope scope, Value images, const ModelContext& context) {
  const Value pooled = max_pool(relu(conv(scope / "conv", images, {.size = 5, .filters = 6, .bias = true})));
  const Value hidden =
      relu(dense(scope / "hidden", flatten(dropout(scope / "early", pooled, 0.25)), {.units = 19}));
  return {dense(scope / "classifier", dropout(scope / "late", hidden, 0.5), {.units = context.classes})};
}

StepBatch random_batch(const StepCase& c, uint64_t draw) {
  if (draw == 100) fail("no batch keeps {} clear of its kinks; make it smaller", c.name);
  Shape shape = c.network.images.shape;
  shape[0] = c.micro_batch_size * c.options.micro_batches * c.options.replicas;
  Tensor labels(DType::I32, {shape[0]}), weights(DType::F32, {shape[0]});
  StepBatch batch = {Tensor(DType::U8, shape), {{"labels", labels}, {"weights", weights}}};
  Random random({draw});
  for (uint8_t& value : batch.images.values<uint8_t>()) value = random.below(256);
  for (int32_t& label : labels.values<int32_t>()) label = static_cast<int32_t>(random.below(kClasses));
  for (float& weight : weights.values<float>()) weight = static_cast<float>(random.uniform(0.5, 1.5));
  return batch;
}

// With several micro-batches the ReLUs are in `accumulate`, whose outputs nobody sees, and the margin
// stays 1.
StepGraphs with_kink_margin(StepGraphs graphs) {
  Graph& graph = graphs.apply;
  Value margin = graph.scalar(1);
  for (const Node& node : std::vector(graph.nodes())) {
    if (node.op != Op::Relu) continue;
    margin = minimum(margin, cast(reduce_min(abs(graph.value(node.inputs[0]))), DType::F32));
  }
  graph.set_output(kMarginOutput, margin);
  return graphs;
}

// Residual branches start at a quarter strength. At zero most gradients would vanish, and at full strength an
// untrained ResNet-50 v1 magnifies rounding errors far past the margin.
TensorMap starting_state(const std::vector<Variable>& variables) {
  TensorMap state;
  for (Variable variable : variables) {
    if (variable.role == Role::NormScale && variable.initializer.scale == 0)
      variable.initializer.scale = 0.25;
    state[variable.name] = initial_value(variable, 1);
  }
  return state;
}

struct Stepped {
  TensorMap outputs, state;
};

Stepped step_from(const TensorMap& state, Backend& backend, TrainStep& step, const StepBatch& batch,
                  int number) {
  for (const auto& [name, value] : state) backend.set_variable(name, value);
  Stepped result = {.outputs = step.start(batch, kRate, 1, number)()};
  for (const auto& [name, value] : state) result.state[name] = backend.get_variable(name);
  return result;
}

double worse(double a, double b) { return std::isnan(b) ? INFINITY : std::max(a, b); }

// The L2 error of what a step did to one variable, relative to the change. Storing the result in float32
// rounds it however small the change is, and that much is not counted.
double update_error(const Tensor& before, const Tensor& actual, const Tensor& expected) {
  double squared_error = 0;
  double squared_change = 0;
  for (int64_t i = 0; i < before.size(); ++i) {
    const double rounding = std::numeric_limits<float>::epsilon() * std::fabs(expected.at(i));
    const double error = std::fabs(actual.at(i) - expected.at(i));
    if (std::isnan(error)) return INFINITY;
    squared_error += std::pow(std::max(error - rounding, 0.0), 2);
    squared_change += std::pow(expected.at(i) - before.at(i), 2);
  }
  return squared_error == 0 ? 0 : std::sqrt(squared_error / squared_change);
}

}  // namespace

const std::vector<StepCase>& step_cases() {
  static const std::vector<StepCase> cases = {
      resnet_case(20, "1", Optimizer::Nesterov),
      resnet_case(20, "2", Optimizer::Lars),
      resnet_case(50, "1", Optimizer::Momentum),
      resnet_case(50, "2", Optimizer::Momentum),
      fine_tuning_case(20, "1", /*stochastic_depth=*/0),
      fine_tuning_case(20, "2", /*stochastic_depth=*/0.5),
      described_case("muon", plain_network, {kBatch, 10, 9, 3}, Optimizer::Muon),
      described_case("dropout", plain_network, {kBatch, 10, 9, 3}, Optimizer::Adam),
      described_case("dropout_adamw", plain_network, {kBatch, 10, 9, 3}, Optimizer::AdamW)};
  return cases;
}

const StepCase& step_case(std::string_view name) {
  const auto found = std::ranges::find(step_cases(), name, &StepCase::name);
  if (found == step_cases().end()) fail("there is no step case '{}'", name);
  return *found;
}

Case first_step(const StepCase& c) {
  const StepGraphs graphs = with_kink_margin(build_step(c.network, c.options));
  Case step = {.graph = graphs.apply, .batch = c.micro_batch_size, .replicas = c.options.replicas};
  step.variables = starting_state(graphs.variables);
  for (int draw = 0;; ++draw) {
    const StepBatch batch = random_batch(c, draw);
    Tensor places = batch.targets.at("labels").clone();
    std::iota(places.values<int32_t>().begin(), places.values<int32_t>().end(), 0);
    step.inputs = {{kImagesInput, batch.images},
                   {kExampleIndexInput, places},
                   {kRandomKeyInput, Tensor(DType::I32, {2}, {1, 2})},
                   {kLearningRateInput, Tensor(DType::F32, {}, {kRate})}};
    step.inputs.insert(batch.targets.begin(), batch.targets.end());
    const Outcome outcome = run_case(*make_reference_backend(step.replicas), step);
    if (outcome.outputs.at(kMarginOutput).at(0) >= kKinkMargin) return step;
  }
}

std::ostream& operator<<(std::ostream& stream, const StepErrors& errors) {
  return stream << "loss off by " << errors.loss << ", update of '" << errors.variable << "' by "
                << errors.update;
}

StepErrors compare_steps(Backend& tested, const StepCase& tested_case, Backend& expected,
                         const StepCase& expected_case) {
  const StepGraphs graphs = with_kink_margin(build_step(expected_case.network, expected_case.options));
  TrainStep expected_step(expected, graphs, expected_case.micro_batch_size);
  TrainStep tested_step(tested, build_step(tested_case.network, tested_case.options),
                        tested_case.micro_batch_size);
  TensorMap state = starting_state(graphs.variables);

  StepErrors worst;
  for (int step = 0, draw = 0; step < kStepsCompared; ++draw) {
    const StepBatch batch = random_batch(expected_case, draw);
    const Stepped wanted = step_from(state, expected, expected_step, batch, step);
    if (wanted.outputs.at(kMarginOutput).at(0) < kKinkMargin) continue;
    const Stepped got = step_from(state, tested, tested_step, batch, step);
    worst.loss = worse(worst.loss,
                       std::fabs(got.outputs.at(kLossOutput).at(0) - wanted.outputs.at(kLossOutput).at(0)));
    for (const auto& [name, before] : state) {
      const double error = update_error(before, got.state.at(name), wanted.state.at(name));
      if (error <= worst.update) continue;
      worst.update = error;
      worst.variable = name;
    }
    state = wanted.state;
    ++step;
  }
  return worst;
}

StepErrors compare_with_reference(Backend& backend, const StepCase& c) {
  return compare_steps(backend, c, *make_reference_backend(c.options.replicas), c);
}

}  // namespace resnet
