#include "nn/step.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "graph/gradients.h"
#include "graph/mixed_precision.h"
#include "nn/averages.h"
#include "nn/body.h"
#include "nn/layer_decay.h"
#include "nn/muon_kernels.h"
#include "resnet/layers.h"

namespace resnet {
namespace {

constexpr double kStepsBeforeDoubling = 2000;
constexpr double kLargestLossScale = 1 << 24;

Value state_scalar(Graph& graph, const std::string& name, double initial = 0) {
  return graph.variable({name, {DType::F32, {}}, {Initializer::Kind::Constant, initial}, Role::State});
}

Value loss_scale_variable(Graph& graph, const LossScale& scale) {
  return scale.dynamic ? state_scalar(graph, "loss_scale/scale", scale.initial) : graph.scalar(scale.initial);
}

// What a micro-batch hands to the update. Each term is summed over micro-batches and replicas.
struct Term {
  enum class Kind { Gradient, Observation, Report };
  Kind kind;
  std::string name;  // of a variable, or for a report of an output
  Value value;
  double decay = 0;
};

std::vector<Value> trainable_variables(Graph& graph) {
  std::vector<Value> values;
  for (const Variable& variable : graph.variables()) {
    if (variable.trainable()) values.push_back(graph.value(graph.variable_id(variable.name)));
  }
  if (values.empty()) fail("the model has nothing to train: it has no variables, or all are frozen");
  return values;
}

std::string variable_name(Value variable) {
  const Node& node = variable.graph().producer(variable.id());
  if (node.op != Op::Variable) fail("track_average needs a variable, not the result of {}", name_of(node.op));
  return node.as<LeafAttrs>().name;
}

// The scopes to freeze so that only the classifier trains.
std::vector<std::string> scopes_of_body(const Graph& inference) {
  std::vector<std::string> scopes;
  for (const std::string& name : body_variables(inference)) {
    const bool statistic = inference.variable_named(name).role == Role::Statistic;
    scopes.push_back(statistic ? name.substr(0, name.rfind('/')) : name);
  }
  return scopes;
}

std::vector<Term> micro_batch_terms(const Trace& trace, const ModelOutputs& outputs,
                                    const StepOptions& options) {
  Graph& graph = trace.graph;
  const double share = 1.0 / (options.micro_batches * options.replicas);
  const Value data_loss = reduce_mean(options.objective.losses(outputs.logits));
  const Value loss = (outputs.penalty ? data_loss + outputs.penalty : data_loss) * share;
  const bool penalty_is_unknown = options.classifier_only && outputs.penalty &&
                                  needs_body(graph, outputs.features.id())[outputs.penalty.id()];
  std::vector<Term> terms = {
      {Term::Kind::Report, kLossOutput, penalty_is_unknown ? data_loss * share : loss},
      {Term::Kind::Report, kAccuracyOutput, reduce_mean(options.objective.hits(outputs.logits)) * share}};

  const std::vector<Value> trained = trainable_variables(graph);
  const Value scaled = options.loss_scale ? loss * loss_scale_variable(graph, *options.loss_scale) : loss;
  const std::vector<Value> slopes = gradients(scaled, trained);
  for (size_t i = 0; i < trained.size(); ++i) {
    terms.push_back({Term::Kind::Gradient, variable_name(trained[i]), slopes[i]});
  }
  std::set<std::string> tracked;
  for (const auto& [variable, observed, decay] : trace.averages) {
    const std::string name = variable_name(variable);
    if (!tracked.insert(name).second) {
      fail("'{}' is averaged twice in one step; give each batch norm a scope of its own", name);
    }
    terms.push_back({Term::Kind::Observation, name, observed, decay});
  }
  return terms;
}

// A penalty may have layers of its own on the body's activations. Without the body, they stay as they are.
void drop_terms_of_body(std::vector<Term>& terms, Value features, const Graph& inference) {
  const std::vector<bool> unknown = needs_body(features.graph(), features.id());
  const Graph model = only_output(inference, kLogitsOutput);
  std::erase_if(terms, [&](const Term& term) {
    const bool shapes_logits = std::ranges::count(model.variables(), term.name, &Variable::name) > 0;
    return term.kind != Term::Kind::Report && !shapes_logits && unknown[term.value.id()];
  });
}

Value decay_loss(const std::vector<Gradient>& gradients, const OptimizerOptions& options) {
  Value sum;
  for (const Gradient& gradient : gradients) {
    const Value w = gradient.variable;
    if (options.decay_of(w.graph().variable_named(variable_name(w)).role) == 0) continue;
    const Value squares = reduce_sum(w * w);
    sum = sum ? sum + squares : squares;
  }
  return sum ? sum * (options.weight_decay / 2) : sum;
}

// Divides the gradients by the loss scale, adapts the scale, and returns whether all of them were finite.
Value unscale(Graph& graph, std::vector<Gradient>& gradients, const LossScale& options) {
  const Value scale = loss_scale_variable(graph, options);
  Value probe = graph.scalar(0);
  for (Gradient& each : gradients) {
    each.gradient = each.gradient * (1 / scale);
    probe = probe + reduce_sum(abs(each.gradient));
  }
  const Value finite = is_finite(probe);
  const Value zero = graph.scalar(0);
  const Value one = graph.scalar(1);
  graph.set_output(kLossScaleOutput, scale);
  graph.set_output(kSkippedOutput, select(finite, zero, one));
  if (options.dynamic) {
    const Value streak = state_scalar(graph, "loss_scale/steps_without_overflow");
    const Value due = greater_equal(streak + 1, graph.scalar(kStepsBeforeDoubling));
    const Value grown = select(due, minimum(scale * 2, graph.scalar(kLargestLossScale)), scale);
    graph.set_update(scale, select(finite, grown, maximum(scale * 0.5, one)));
    graph.set_update(streak, select(finite, select(due, zero, streak + 1), zero));
  }
  return finite;
}

// As PyTorch's clip_grad_norm_.
void clip(Graph& graph, std::vector<Gradient>& gradients, double largest_norm) {
  constexpr double kEpsilon = 1e-6;
  Value squares = graph.scalar(0);
  for (const Gradient& each : gradients) squares = squares + reduce_sum(each.gradient * each.gradient);
  const Value factor = minimum(largest_norm / (sqrt(squares) + kEpsilon), graph.scalar(1));
  for (Gradient& each : gradients) each.gradient = each.gradient * factor;
}

// `terms` are values of `graph`, already summed over micro-batches. `model` describes their variables.
void add_update(Graph& graph, const Graph& model, std::vector<Term> terms, const StepOptions& options) {
  const double groups = options.micro_batches * options.replicas;
  const std::set<std::string> for_muon = muon_kernels(model);
  const std::map<std::string, double> rate_scales = layer_rate_scales(model, options.layer_decay);
  std::vector<Gradient> slopes;
  std::vector<Update> updates;
  // Side by side, so that a back end can send them together.
  for (Term& term : terms) term.value = options.replicas > 1 ? all_reduce(term.value) : term.value;
  for (const Term& term : terms) {
    const Value total = term.value;
    if (term.kind == Term::Kind::Report) {
      graph.set_output(term.name, total);
      continue;
    }
    const Value variable = graph.variable(model.variable_named(term.name));
    if (term.kind == Term::Kind::Gradient) {
      slopes.push_back({variable, total, for_muon.contains(term.name), rate_scales.at(term.name)});
    } else {
      updates.push_back({variable, term.decay * variable + (1 - term.decay) / groups * total});
    }
  }
  if (const Value penalty = decay_loss(slopes, options.optimizer))
    graph.set_output(kDecayLossOutput, penalty);
  const Value finite = options.loss_scale ? unscale(graph, slopes, *options.loss_scale) : Value();
  if (options.largest_gradient_norm > 0) clip(graph, slopes, options.largest_gradient_norm);
  const Value rate = graph.input(kLearningRateInput, {DType::F32, {}});
  std::ranges::copy(optimize(slopes, rate, options.optimizer), std::back_inserter(updates));
  if (options.average_decay > 0)
    std::ranges::copy(average_updates(graph, updates), std::back_inserter(updates));
  for (const auto& [variable, next] : updates) {
    graph.set_update(variable, finite ? select(finite, next, variable) : next);
  }
}

// Makes `micro_batch` add each term to an accumulator, and `apply` read and clear it.
std::vector<Variable> accumulate_terms(Graph& micro_batch, Graph& apply, std::vector<Term>& terms) {
  std::vector<Variable> accumulators;
  for (Term& term : terms) {
    const std::string prefix = term.kind == Term::Kind::Report ? "accumulated_report/" : "accumulated/";
    const Type type = {DType::F32, term.value.shape()};
    accumulators.push_back({.name = prefix + term.name, .type = type, .role = Role::State});
    const Value sum = micro_batch.variable(accumulators.back());
    micro_batch.set_update(sum, sum + term.value);
    term.value = apply.variable(accumulators.back());
    apply.set_update(term.value, broadcast_to(apply.scalar(0), type.shape));
  }
  return accumulators;
}

std::vector<Variable> lasting_variables(const std::vector<const Graph*>& graphs,
                                        const std::vector<Variable>& accumulators) {
  std::set<std::string> seen;
  for (const Variable& accumulator : accumulators) seen.insert(accumulator.name);
  std::vector<Variable> variables;
  for (const Graph* graph : graphs) {
    for (const Variable& variable : graph->variables()) {
      if (seen.insert(variable.name).second) variables.push_back(variable);
    }
  }
  return variables;
}

}  // namespace

Trace training_trace(Graph& graph, const StepOptions& options) {
  return {.graph = graph,
          .training = true,
          .frozen_scopes = options.frozen_scopes,
          .holds_statistics = options.holds_statistics};
}

Graph frozen_part(const Network& network, const StepOptions& options) {
  Graph graph;
  Trace trace = training_trace(graph, options);
  const ValueId logits = trace_network(network, trace).logits.id();
  graph.set_output(kFeaturesOutput, flatten(graph.value(last_frozen_value(graph, logits))));
  return only_output(graph, kFeaturesOutput);
}

StepGraphs build_step(const Network& network, const StepOptions& options) {
  Graph micro_batch;
  Trace trace = training_trace(micro_batch, options);
  const Graph inference = inference_graph(network);
  if (options.classifier_only)
    std::ranges::copy(scopes_of_body(inference), std::back_inserter(trace.frozen_scopes));
  const ModelOutputs outputs = trace_network(network, trace);
  std::vector<Term> terms = micro_batch_terms(trace, outputs, options);
  if (options.classifier_only) drop_terms_of_body(terms, outputs.features, inference);
  StepGraphs graphs = {.options = options};
  Graph separate;
  Graph& apply = options.micro_batches > 1 ? separate : micro_batch;
  if (options.micro_batches > 1) graphs.accumulators = accumulate_terms(micro_batch, apply, terms);
  add_update(apply, micro_batch, terms, options);
  graphs.variables = lasting_variables({&micro_batch, &apply, &inference}, graphs.accumulators);
  if (options.classifier_only) micro_batch = without_body(micro_batch, outputs.features.id());
  if (options.from_activations)
    micro_batch = without_body(micro_batch, last_frozen_value(micro_batch, outputs.logits.id()));
  if (options.micro_batches > 1) graphs.accumulate = with_mixed_precision(micro_batch, options.dtype);
  graphs.apply = with_mixed_precision(apply, options.dtype);
  return graphs;
}

}  // namespace resnet
