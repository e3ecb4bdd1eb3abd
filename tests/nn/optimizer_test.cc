#include "nn/optimizer.h"

#include <gtest/gtest.h>

#include <gmock/gmock.h>
#include <cmath>

#include "backends/reference/reference_backend.h"
#include "nn/layer_scale.h"
#include "nn/muon_kernels.h"
#include "nn/network.h"

namespace resnet {
namespace {

using Values = std::vector<double>;

constexpr double kRate = 0.3, kMomentum = 0.8, kDecay = 0.05;
const Values kStart = {0.5, -2, 1.25};
const std::vector<Values> kSlopes = {{1, -0.5, 0.25}, {-3, 0.125, 0}, {0.75, 2, -1}};

Values trained_by_graph(const OptimizerOptions& options, Role role, const Values& start = kStart) {
  Graph graph;
  const Type type = {DType::F32, {3}};
  const Value w = graph.variable({.name = "w", .type = type, .role = role});
  const Value rate = graph.input("rate", {DType::F32, {}});
  for (const auto& [variable, next] : optimize({{w, graph.input("g", type)}}, rate, options))
    graph.set_update(variable, next);
  const auto backend = make_reference_backend();
  for (const Variable& variable : graph.variables())
    backend->set_variable(variable.name, initial_value(variable, 0));
  backend->set_variable("w", Tensor(DType::F32, {3}, start));
  const auto program = backend->compile(graph, 1);
  for (const Values& g : kSlopes)
    program->run({{"g", Tensor(DType::F32, {3}, g)}, {"rate", Tensor(DType::F32, {}, {kRate})}});
  const Tensor result = backend->get_variable("w");
  return {result.at(0), result.at(1), result.at(2)};
}

double length(const Values& v) { return std::hypot(v[0], v[1], v[2]); }

Values trained_by_definition(Optimizer kind, double decay, bool trusted = true, Values w = kStart) {
  Values v(3), square(3);
  for (int t = 1; t <= std::ssize(kSlopes); ++t) {
    Values g = kSlopes[t - 1];
    for (int i = 0; i < 3 && kind != Optimizer::AdamW; ++i) g[i] += decay * w[i];
    const double trust = trusted && length(w) > 0 ? 0.001 * length(w) / (length(g) + decay * length(w)) : 1;
    for (int i = 0; i < 3; ++i) {
      if (kind == Optimizer::Momentum || kind == Optimizer::Nesterov) {
        v[i] = kMomentum * v[i] + g[i];
        w[i] -= kRate * (kind == Optimizer::Nesterov ? g[i] + kMomentum * v[i] : v[i]);
      } else if (kind == Optimizer::Lars) {
        v[i] = kMomentum * v[i] + kRate * trust * (g[i] + (trusted ? decay * w[i] : 0));
        w[i] -= v[i];
      } else {
        v[i] = kMomentum * v[i] + (1 - kMomentum) * g[i];
        square[i] = 0.999 * square[i] + 0.001 * g[i] * g[i];
        const double step =
            v[i] / (1 - std::pow(kMomentum, t)) / std::sqrt(square[i] / (1 - std::pow(0.999, t)));
        w[i] -= kRate * (step + (kind == Optimizer::AdamW ? decay * w[i] : 0));
      }
    }
  }
  return w;
}

void expect_close(const Values& actual, const Values& expected) {
  for (int i = 0; i < 3; ++i) EXPECT_NEAR(actual[i], expected[i], 3e-6) << i;
}

TEST(Optimizer, EachFollowsItsDefinition) {
  for (Optimizer kind :
       {Optimizer::Momentum, Optimizer::Nesterov, Optimizer::Adam, Optimizer::AdamW, Optimizer::Lars}) {
    SCOPED_TRACE(static_cast<int>(kind));
    expect_close(trained_by_graph({kind, kMomentum, kDecay}, Role::Kernel),
                 trained_by_definition(kind, kDecay));
  }
}

// A kernel with singular values 3 and 4 in known places, whose iteration can thus be done on numbers.
TEST(Optimizer, MuonIteratesOnEachSingularValueAndTreatsTheRestAsNesterov) {
  const OptimizerOptions options = {Optimizer::Muon, kMomentum, kDecay, DecayScope::All, 0.25};
  expect_close(trained_by_graph(options, Role::Bias), trained_by_definition(Optimizer::Nesterov, kDecay));
  const auto iterated = [](double s) {
    for (int step = 0; step < 5; ++step) s = 3.4445 * s - 4.775 * std::pow(s, 3) + 2.0315 * std::pow(s, 5);
    return s;
  };
  const auto matrix = [](double a, double b, bool tall) {
    return tall ? Values{0.6 * a, 0, 0.8 * a, 0, 0, -b} : Values{0.6 * a, 0.8 * a, 0, 0, 0, -b};
  };
  for (const bool tall : {true, false}) {
    Graph graph;
    const Type type = {DType::F32, tall ? Shape{3, 1, 1, 2} : Shape{1, 1, 2, 3}};
    const Value w =
        graph.variable({.name = "w", .type = type, .initializer = {.scale = 1}, .role = Role::Kernel});
    for (const auto& [variable, next] :
         optimize({{w, graph.input("g", type), /*suits_muon=*/true}}, graph.scalar(kRate), options))
      graph.set_update(variable, next);
    const auto backend = make_reference_backend();
    for (const Variable& variable : graph.variables())
      backend->set_variable(variable.name, initial_value(variable, 0));
    backend->compile(graph, 1)->run({{"g", Tensor(DType::F32, type.shape, matrix(3, 4, tall))}});
    const Values direction = matrix(iterated(0.6), iterated(0.8), tall);
    for (int i = 0; i < 6; ++i) {
      const double change = 0.25 * (tall ? 1 : std::sqrt(1.5)) * direction[i] + kDecay / (1 - kMomentum);
      EXPECT_NEAR(backend->get_variable("w").at(i), 1 - kRate * change, 3e-6) << i;
    }
  }
}

TEST(Optimizer, MuonSuitsOnlyWholeMatricesThatActAtEveryPosition) {
  const auto model = [](const Scope& root, Value x, const ModelContext& context) -> ModelOutputs {
    x = conv(root / "whole", x, {.size = 3, .filters = 4});
    x = x + root.variable("positions", {1, 5, 5, 4}, {}, Role::Embedding);
    x = conv(root / "grouped", x, {.size = 3, .filters = 4, .groups = 2});
    x = conv(root / "depthwise", x, {.size = 3, .filters = 4, .groups = 4});
    x = dense(root / "tokens", x, {.units = 6});
    x = scaled_dense(root / "scaled", x, {.units = 4}, root.variable("scale", {4}, {}, Role::NormScale));
    const Value features = global_mean(x);
    return {dense(root / "classifier", features, {.units = context.classes}), features};
  };
  EXPECT_THAT(muon_kernels(inference_graph({model, {.classes = 2}, {DType::U8, {kBatch, 5, 5, 3}}})),
              testing::UnorderedElementsAre("whole/kernel", "tokens/kernel", "scaled/kernel"));
}

TEST(Optimizer, DecayReachesOnlyItsScope) {
  const auto decays = [](DecayScope scope, Role role) {
    return trained_by_graph({Optimizer::Momentum, kMomentum, kDecay, scope}, role) !=
           trained_by_graph({Optimizer::Momentum, kMomentum, 0}, role);
  };
  EXPECT_FALSE(decays(DecayScope::Kernels, Role::Bias));
  EXPECT_TRUE(decays(DecayScope::KernelsAndBiases, Role::Bias));
  EXPECT_FALSE(decays(DecayScope::KernelsAndBiases, Role::NormScale));
  EXPECT_TRUE(decays(DecayScope::All, Role::NormShift));
}

TEST(Optimizer, LarsTrustsBiasesAndZeroKernelsFully) {
  const OptimizerOptions lars = {Optimizer::Lars, kMomentum, kDecay, DecayScope::KernelsAndBiases};
  expect_close(trained_by_graph(lars, Role::Bias), trained_by_definition(Optimizer::Lars, kDecay, false));
  expect_close(trained_by_graph(lars, Role::Kernel, {0, 0, 0}),
               trained_by_definition(Optimizer::Lars, kDecay, true, {0, 0, 0}));
}

}  // namespace
}  // namespace resnet
