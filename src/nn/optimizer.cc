#include "nn/optimizer.h"

#include <algorithm>
#include <cmath>
#include "core/shape.h"
#include "nn/muon_kernels.h"

namespace resnet {
namespace {

constexpr double kAdamBeta2 = 0.999;
constexpr double kAdamEpsilon = 1e-8;
constexpr double kLambEpsilon = 1e-6;
constexpr double kLarsTrust = 0.001;
constexpr int kNewtonSchulzSteps = 5;

Value plus_decay(Value gradient, Value variable, double decay) {
  return decay == 0 ? gradient : gradient + decay * variable;
}

Value l2_norm(Value x) { return sqrt(reduce_sum(x * x)); }

// Newton-Schulz steps, which bring each singular value of [inputs, filters] to between about 0.7 and 1.2.
Value orthogonalized(Value kernel, int steps = kNewtonSchulzSteps) {
  const Shape shape = kernel.shape();
  const int64_t filters = shape.back();
  const int64_t inputs = element_count(shape) / filters;
  const bool tall = inputs >= filters;
  Value x = reshape(kernel / (l2_norm(kernel) + 1e-12), {inputs, filters});
  for (int step = 0; step < steps; ++step) {
    const Value gram = matmul(x, x, tall, !tall);
    const Value factor = -4.775 * gram + 2.0315 * matmul(gram, gram);
    x = 3.4445 * x + (tall ? matmul(x, factor) : matmul(factor, x));
  }
  return reshape(tall ? x : x * std::sqrt(static_cast<double>(filters) / static_cast<double>(inputs)), shape);
}

class Rules {
 public:
  Rules(Value rate, const OptimizerOptions& options) : graph_(rate.graph()), rate_(rate), options_(options) {
    if (options.kind == Optimizer::Adam || options.kind == Optimizer::AdamW ||
        options.kind == Optimizer::Lamb)
      correct_adam_rate();
  }

  void add(const Gradient& slope) {
    const auto& [w, gradient, suits_muon, rate_scale] = slope;
    const Variable variable = graph_.variable_named(graph_.producer(w.id()).as<LeafAttrs>().name);
    const double decay = options_.decay_of(variable.role);
    const Value g = options_.kind == Optimizer::AdamW ? gradient : plus_decay(gradient, w, decay);
    Value change;
    switch (options_.kind) {
      case Optimizer::Momentum: change = rate_ * velocity(variable, g); break;
      case Optimizer::Nesterov: change = rate_ * nesterov(variable, g); break;
      case Optimizer::Muon:
        change = rate_ * (suits_muon ? muon(variable, w, gradient, decay) : nesterov(variable, g));
        break;
      case Optimizer::Adam: change = adam(variable, g); break;
      case Optimizer::AdamW: change = adam(variable, g) + rate_ * decay * w; break;
      case Optimizer::Lars:
        change = velocity(variable, variable.role == Role::Kernel ? lars(w, g, decay) : rate_ * g);
        break;
      case Optimizer::Lamb: change = rate_ * lamb(variable, w, gradient, decay); break;
      case Optimizer::NormalizedMuon:
        change = suits_muon ? normalized_muon(variable, w, gradient)
                            : rate_ * beside_normalized_muon(variable, w, gradient, decay);
        break;
    }
    updates_.push_back({w, w - (rate_scale == 1 ? change : rate_scale * change)});
  }

  const std::vector<Update>& updates() const { return updates_; }

 private:
  Value slot(const std::string& name, const Type& type) {
    return graph_.variable({.name = "optimizer/" + name, .type = type, .role = Role::State});
  }

  Value update(Value variable, Value next) {
    updates_.push_back({variable, next});
    return next;
  }

  Value velocity(const Variable& variable, Value push, double momentum) {
    const Value v = slot("velocity/" + variable.name, variable.type);
    return update(v, momentum * v + push);
  }

  Value velocity(const Variable& variable, Value push) { return velocity(variable, push, options_.momentum); }

  Value nesterov(const Variable& variable, Value g) { return g + options_.momentum * velocity(variable, g); }

  // The decay is what momentum would make of it, so that one --weight_decay suits both rules.
  Value muon(const Variable& variable, Value w, Value g, double decay) {
    return plus_decay(options_.muon_scale * orthogonalized(nesterov(variable, g)), w,
                      decay / (1 - options_.momentum));
  }

  Value normalized_muon(const Variable& variable, Value w, Value g) {
    constexpr double kMomentum = 0.6;
    constexpr int kSteps = 3;
    const double norm = std::sqrt(static_cast<double>(w.shape().back()));
    const Value direction = orthogonalized(g + kMomentum * velocity(variable, g, kMomentum), kSteps);
    return w * (1 - norm / (l2_norm(w) + 1e-12)) + rate_ * direction;
  }

  // airbench sums its losses over a batch of 2,000. Its classifier's rate is for logits that it divides by
  // 256.
  Value beside_normalized_muon(const Variable& variable, Value w, Value g, double decay) {
    constexpr double kTunedBatch = 2000, kBiasRate = 0.053, kClassifierRate = 0.67 / (256 * 256);
    const bool is_bias = variable.role == Role::NormShift;
    const auto batch = static_cast<double>(options_.batch_size);
    const double scale = batch * (is_bias ? kBiasRate : kClassifierRate) / kNormalizedMuonRate;
    return nesterov(variable, plus_decay(scale * g, w, decay * batch / kTunedBatch));
  }

  Value lamb(const Variable& variable, Value w, Value g, double decay) {
    const auto [m, v] = moments(variable, g);
    const Value step =
        plus_decay(m / mean_correction_ / (sqrt(v / square_correction_) + kLambEpsilon), w, decay);
    if (decay == 0) return step;
    const Value w_norm = l2_norm(w);
    const Value step_norm = l2_norm(step);
    return step * select(equal(minimum(w_norm, step_norm), scalar_like(w, 0)), scalar_like(w, 1),
                         w_norm / step_norm);
  }

  Value lars(Value w, Value g, double decay) {
    const Value w_norm = l2_norm(w);
    const Value g_norm = l2_norm(g);
    const Value trust = select(equal(minimum(w_norm, g_norm), scalar_like(w, 0)), scalar_like(w, 1),
                               kLarsTrust * w_norm / (g_norm + decay * w_norm));
    return rate_ * trust * plus_decay(g, w, decay);
  }

  // Each variable holds 1 - beta^steps, which keeps its precision where beta^steps is nearly 1.
  void correct_adam_rate() {
    const auto correction = [&](const std::string& name, double beta) {
      const Value held = slot(name, {DType::F32, {}});
      return update(held, beta * held + (1 - beta));
    };
    mean_correction_ = correction("mean_correction", options_.momentum);
    square_correction_ = correction("square_correction", kAdamBeta2);
    adam_rate_ = rate_ * sqrt(square_correction_) / mean_correction_;
  }

  /// The moving means of the gradient and of its square.
  std::pair<Value, Value> moments(const Variable& variable, Value g) {
    const Value mean = slot("mean/" + variable.name, variable.type);
    const Value square = slot("square/" + variable.name, variable.type);
    const Value m = update(mean, options_.momentum * mean + (1 - options_.momentum) * g);
    const Value v = update(square, kAdamBeta2 * square + (1 - kAdamBeta2) * (g * g));
    return {m, v};
  }

  Value adam(const Variable& variable, Value g) {
    const auto [m, v] = moments(variable, g);
    return adam_rate_ * m / (sqrt(v) + kAdamEpsilon);
  }

  Graph& graph_;
  Value rate_, adam_rate_, mean_correction_, square_correction_;
  const OptimizerOptions& options_;
  std::vector<Update> updates_;
};

}  // namespace

double OptimizerOptions::decay_of(Role role) const {
  const bool decays = role == Role::Kernel || decay_scope == DecayScope::All ||
                      (role == Role::Bias && decay_scope == DecayScope::KernelsAndBiases);
  return decays ? weight_decay : 0;
}

double muon_multiplications(const Graph& model) {
  double total = 0;
  for (const std::string& name : muon_kernels(model)) {
    const Shape& shape = model.variable_named(name).type.shape;
    const auto size = static_cast<double>(element_count(shape));
    const auto filters = static_cast<double>(shape.back());
    const double side = std::min(filters, size / filters);
    total += kNewtonSchulzSteps * side * (2 * size + side * side);
  }
  return total;
}

std::vector<Update> optimize(const std::vector<Gradient>& gradients, Value rate,
                             const OptimizerOptions& options) {
  Rules rules(rate, options);
  for (const Gradient& gradient : gradients) rules.add(gradient);
  return rules.updates();
}

}  // namespace resnet
