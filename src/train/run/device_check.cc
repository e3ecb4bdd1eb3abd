#include "train/run/device_check.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "graph/mixed_precision.h"
#include "graph/passes.h"
#include "runtime/device.h"
#include "runtime/precision.h"
#include "train/run/device_trial.h"

namespace resnet {
namespace {

/// How far a device may be from the CPU's float32, in the Euclidean norm. Networks differ much in how they
/// magnify rounding, and some gradients are nothing but rounding, so a part of it is measured on the spot.
/// docs/devices.md states these, and the differences that they were chosen from.
struct Tolerance {
  double of_logits, of_gradients;  ///< shares of their own norm
  double of_rounding;              ///< times what bf16 changes on the CPU
};

Tolerance tolerance_for(DType dtype) {
  // Float32 has room for products in TF32, which has the digits of fp16.
  constexpr Tolerance kUsual = {.of_logits = 0.005, .of_gradients = 0.02, .of_rounding = 1};
  constexpr Tolerance kBf16 = {.of_logits = 0.02, .of_gradients = 0.05, .of_rounding = 2};
  return dtype == DType::BF16 ? kBf16 : kUsual;
}

/// Sums of squares over the tensors that are judged together.
struct Comparison {
  bool of_logits = false;
  double expected = 0, device_error = 0, rounding_error = 0;

  double difference() const { return std::sqrt(device_error / expected); }
  double allowed(const Tolerance& tolerance) const {
    const double share = of_logits ? tolerance.of_logits : tolerance.of_gradients;
    return share + tolerance.of_rounding * std::sqrt(rounding_error / expected);
  }
  /// False for NaN.
  bool is_within(const Tolerance& tolerance) const {
    return device_error == 0 || difference() <= allowed(tolerance);
  }
};

/// By what is compared, such as "the logits in training".
using Comparisons = std::map<std::string, Comparison>;

bool is_logits(const std::string& output) { return output == kTrainingLogits || output == kEvaluationLogits; }

/// Each kernel's gradient is judged alone. Other variables are small, and many have a true gradient of zero.
std::string subject_of(const std::string& output, const Graph& graph) {
  if (output == kTrainingLogits) return "the logits in training";
  if (output == kEvaluationLogits) return "the logits in evaluation";
  switch (graph.variable_named(output).role) {
    case Role::Kernel: return fmt::format("the gradients of '{}'", output);
    case Role::NormScale: return "the gradients of the norms' scales";
    case Role::Embedding: return "the gradients of the embeddings";
    default: return "the gradients of the biases";
  }
}

TensorMap run_on_cpu(const DeviceTrial& trial, DType dtype, Backend& cpu) {
  for (const auto& [name, value] : trial.variables) cpu.set_variable(name, value);
  return cpu.compile(with_mixed_precision(trial.graph, dtype), trial.batch_size)->run(trial.inputs);
}

std::string input_for_variable(const std::string& name) { return "/variable/" + name; }

Graph with_variables_as_inputs(const Graph& graph) {
  return rewrite(graph, [&](Graph& into, const Node& node, const std::vector<Value>& inputs) {
    if (node.op != Op::Variable) return copy_node(graph, into, node, inputs);
    return std::vector{
        into.input(input_for_variable(node.as<LeafAttrs>().name), graph.type(node.outputs[0]))};
  });
}

/// `tensor` so many times along its first axis.
Tensor repeated(const Tensor& tensor, int times) {
  Shape shape = tensor.shape();
  shape[0] *= times;
  Tensor whole(tensor.dtype(), shape);
  for (int i = 0; i < times; ++i)
    std::ranges::copy(tensor.bytes(), whole.bytes().subspan(i * tensor.bytes().size()).begin());
  return whole;
}

/// Every replica takes the whole batch, and the gradients are their mean. So all are checked, and their
/// links.
TensorMap run_on_device(const DeviceTrial& trial, DType dtype, Backend& device) {
  const Graph graph = with_variables_as_inputs(with_mixed_precision(trial.graph, dtype));
  Graph averaged = graph;
  for (const auto& [name, id] : graph.outputs()) {
    if (!is_logits(name))
      averaged.set_output(name, all_reduce(averaged.value(id)) * (1.0 / device.all_replicas()));
  }
  TensorMap inputs = trial.inputs;
  for (const auto& [name, id] : trial.graph.inputs()) {
    const Shape& shape = trial.graph.type(id).shape;
    if (!shape.empty() && shape[0] == kBatch) inputs[name] = repeated(inputs.at(name), device.replicas());
  }
  for (const auto& [name, value] : trial.variables) inputs[input_for_variable(name)] = value;
  return device.compile(averaged, trial.batch_size)->run(inputs);
}

/// `actual` may have the rows of several replicas. The result is the mean of theirs.
double squared_distance(const Tensor& actual, const Tensor& expected) {
  const std::span<const float> found = actual.values<float>(), wanted = expected.values<float>();
  double sum = 0;
  for (size_t i = 0; i < found.size(); ++i) sum += std::pow(double{found[i]} - wanted[i % wanted.size()], 2);
  return sum * static_cast<double>(wanted.size()) / static_cast<double>(found.size());
}

double squared_norm(const Tensor& tensor) {
  double sum = 0;
  for (const double value : tensor.values<float>()) sum += value * value;
  return sum;
}

Comparisons compare(const Plan& plan, uint64_t seed, Backend& device, Backend& cpu) {
  const DeviceTrial trial = make_device_trial(plan, seed, cpu);
  const TensorMap expected = run_on_cpu(trial, DType::F32, cpu);
  const TensorMap rounded = run_on_cpu(trial, DType::BF16, cpu);
  device.group().meet();  // the devices' own collectives would not wait for a slow host
  const TensorMap actual = run_on_device(trial, plan.step.dtype, device);
  Comparisons comparisons;
  for (const auto& [name, wanted] : expected) {
    Comparison& comparison = comparisons[subject_of(name, trial.graph)];
    comparison.of_logits = is_logits(name);
    comparison.expected += squared_norm(wanted);
    comparison.device_error += squared_distance(actual.at(name), wanted);
    comparison.rounding_error += squared_distance(rounded.at(name), wanted);
  }
  return comparisons;
}

/// Those that are out of tolerance in every trial. One ReLU that tips the other way can throw the gradient of
/// a small layer far out, but seldom the same layer's again with other numbers.
Comparisons lasting_disagreements(const Plan& plan, Backend& device, Backend& cpu) {
  constexpr uint64_t kTrials = 6;
  const Tolerance tolerance = tolerance_for(plan.step.dtype);
  const auto drop_those_within = [&](Comparisons& suspects, const Comparisons& trial) {
    std::erase_if(suspects,
                  [&](const auto& suspect) { return trial.at(suspect.first).is_within(tolerance); });
  };
  Comparisons suspects = compare(plan, /*seed=*/0, device, cpu);
  drop_those_within(suspects, Comparisons(suspects));
  for (uint64_t seed = 1; seed < kTrials && device.group().any(!suspects.empty()); ++seed)
    drop_those_within(suspects, compare(plan, seed, device, cpu));
  return suspects;
}

}  // namespace

void check_device(const Plan& plan, const TrainConfig& config, Backend& backend) {
  constexpr std::string_view kWayOut = "use --device cpu, or pass --skip_device_check to train on it anyway";
  const std::string device = backend.description();
  const bool runs_through_xla = backend.is_accelerator() || device.starts_with("xla-cpu");
  if (!runs_through_xla || backend.group().any(config.skip_device_check.value_or(false))) return;
  Comparisons wrong;
  try {
    const auto cpu = open_device({.device = "cpu", .threads = config.threads.value_or(0)});
    wrong = lasting_disagreements(plan, backend, *cpu);
  } catch (const Error& error) {
    fail("cannot compare {} with the CPU: {}; {}", device, error.what(), kWayOut);
  }
  if (wrong.empty()) return notice("The logits and gradients of {} agree with the CPU's.", device);
  // The logits' names come last. If they are wrong, the gradients are too.
  const auto& [subject, comparison] = *wrong.rbegin();
  fail("{} computes this network wrongly: {} differ from the CPU's by {:.3g}%, where {} allows {:.3g}%; {}",
       device, subject, 100 * comparison.difference(), compute_type_name(plan.step.dtype),
       100 * comparison.allowed(tolerance_for(plan.step.dtype)), kWayOut);
}

}  // namespace resnet
