#include "quantize/quantize.h"

#include <algorithm>
#include <cmath>
#include <map>

#include "core/error.h"
#include "graph/passes.h"
#include "nn/body.h"
#include "nn/network.h"
#include "quantize/agreement.h"
#include "quantize/quantized_model.h"
#include "quantize/stored_weights.h"
#include "tasks/calibrated_graph.h"

namespace resnet {
namespace {

using Layers = std::span<const QuantizedLayer>;

constexpr double kMostDisagreement = 0.01;

struct Choice {
  Layers layers;  // that compute in int8
  std::vector<StoredWeights> weights;

  Checkpoint applied_to(const Checkpoint& model) const {
    return with_stored_weights(with_quantized_layers(model, layers), weights);
  }
};

// Runs one model with any choice.
class Trials {
 public:
  Trials(const Checkpoint& model, Backend& backend, const OnProgress& on_progress)
      : model_(model), backend_(backend), on_progress_(on_progress) {
    for (const Variable& variable : model.inference.variables())
      backend.set_variable(variable.name, model.tensors.at(variable.name));
  }

  Matrix logits(const Choice& choice, Images images, std::string_view activity) {
    return output(kLogitsOutput, std::ssize(model_.classes), choice, images, activity);
  }

  /// Whether each image is called unknown. None is, if the model has no rule for that.
  std::vector<bool> unknown(const Choice& choice, Images images) {
    std::vector<bool> verdicts(images.size());
    const std::optional<UnknownRule>& rule = model_.calibration.unknown;
    if (!rule) return verdicts;
    const Matrix familiarity = output(kFamiliarityOutput, 1, choice, images, "Checking for unknown images");
    for (int64_t i = 0; i < familiarity.rows(); ++i) verdicts[i] = rule->rejects(familiarity[i][0]);
    return verdicts;
  }

 private:
  Matrix output(const char* name, int64_t width, const Choice& choice, Images images,
                std::string_view activity) {
    const Checkpoint quantized = choice.applied_to(model_);
    const Graph graph = only_output(as_single_replica(calibrated_graph(quantized)), name);
    for (const Variable& variable : graph.variables()) {
      if (loaded_.insert(variable.name).second)
        backend_.set_variable(variable.name, quantized.tensors.at(variable.name));
    }
    const std::unique_ptr<Program> program = backend_.compile(graph, 1);
    Matrix rows(std::ssize(images), width, "the model's outputs");
    for (int64_t i = 0; i < rows.rows(); ++i) {
      const Tensor row = program->run({{kImagesInput, images[i]}}).at(name);
      std::ranges::copy(row.values<float>(), rows[i].begin());
      on_progress_(activity, i + 1, rows.rows());
    }
    return rows;
  }

  const Checkpoint& model_;
  Backend& backend_;
  const OnProgress& on_progress_;
  std::set<std::string> loaded_;
};

double multiplications(Layers layers) {
  double sum = 0;
  for (const QuantizedLayer& layer : layers) sum += layer.multiplications();
  return sum;
}

// Of each layer, by its result: the variance that it alone adds to the logits. These roughly add up.
using Harms = std::map<ValueId, double>;

double harm_of(const Choice& choice, Trials& trials, Images images, const Matrix& exact) {
  constexpr size_t kImagesForEachTrial = 8;
  const Images few = images.first(std::min(images.size(), kImagesForEachTrial));
  return std::pow(mean_distance(exact, trials.logits(choice, few, "Trying each layer")), 2);
}

Harms measure_harms(Layers layers, Trials& trials, Images images, const Matrix& exact) {
  Harms harms;
  for (const QuantizedLayer& layer : layers)
    harms[layer.result] = harm_of({Layers(&layer, 1)}, trials, images, exact);
  return harms;
}

// Moves to the front those that do the most harm for the work that they save. Returns how many do so much
// more than their share that they are always worth keeping in float.
size_t sort_by_harm(std::vector<QuantizedLayer>& layers, const Harms& harms) {
  constexpr double kTimesTheirShare = 4;
  const auto harm_for_work = [&](const QuantizedLayer& layer) {
    return harms.at(layer.result) / layer.multiplications();
  };
  std::ranges::stable_sort(layers, std::greater(), harm_for_work);
  double total = 0;
  for (const auto& [result, harm] : harms) total += harm;
  const double limit = kTimesTheirShare * total / multiplications(layers);
  return std::ranges::count_if(layers,
                               [&](const QuantizedLayer& layer) { return harm_for_work(layer) > limit; });
}

// Returns how many layers stay in float, and moves them to the front.
size_t choose_float_layers(const Checkpoint& model, std::vector<QuantizedLayer>& layers, Trials& trials,
                           Images images, const Matrix& exact) {
  constexpr double kLeastShareInInt8 = 0.5;  // of the multiplications: less would hardly be faster
  const auto disagreement_keeping = [&](size_t count) {
    const Matrix rounded = trials.logits({Layers(layers).subspan(count)}, images, "Comparing with float");
    return expected_disagreement(model, exact, rounded);
  };
  if (disagreement_keeping(0) == 0) return 0;

  size_t kept = sort_by_harm(layers, measure_harms(layers, trials, images, exact));
  while (disagreement_keeping(kept) > kMostDisagreement) {
    const size_t more = std::clamp<size_t>(2 * kept, 1, layers.size());
    if (multiplications(Layers(layers).subspan(more)) < kLeastShareInInt8 * multiplications(layers)) break;
    kept = more;
  }
  return kept;
}

// Sixteen bits do no harm. Large tensors get 8, but for those that do the most harm for the bytes that they
// save.
std::vector<StoredWeights> choose_storage(const Checkpoint& model, Layers chosen, Trials& trials,
                                          Images images, const Matrix& exact) {
  constexpr double kLeastShareOfBytes = 0.01;
  constexpr double kMostAddedDisagreement = 0.001;
  const Checkpoint quantized = with_quantized_layers(model, chosen);
  std::vector<StoredWeights> weights = weights_in_16_bits(quantized);
  double bytes = 0;
  for (const auto& [name, tensor] : with_stored_weights(quantized, weights).tensors)
    bytes += static_cast<double>(tensor.bytes().size());

  std::multimap<double, size_t> by_harm;
  for (size_t i = 0; i < weights.size(); ++i) {
    const auto saved = static_cast<double>(weights[i].levels.size());
    if (saved >= kLeastShareOfBytes * bytes)
      by_harm.emplace(harm_of({.weights = {weights[i].in_8_bits()}}, trials, images, exact) / saved, i);
  }
  const auto disagreement_with = [&](const std::vector<StoredWeights>& stored) {
    return expected_disagreement(model, exact,
                                 trials.logits({chosen, stored}, images, "Comparing with float"));
  };
  if (by_harm.empty()) return weights;
  const double limit = std::max(kMostDisagreement, disagreement_with(weights) + kMostAddedDisagreement);
  for (size_t kept = 0; kept < by_harm.size(); kept = std::max<size_t>(1, 2 * kept)) {
    std::vector<StoredWeights> narrower = weights;
    std::for_each_n(by_harm.begin(), by_harm.size() - kept,
                    [&](const auto& entry) { narrower[entry.second] = weights[entry.second].in_8_bits(); });
    if (disagreement_with(narrower) <= limit) return narrower;
  }
  return weights;
}

QuantizationReport check(const Checkpoint& model, const Choice& chosen, Trials& trials, Images images) {
  const Matrix exact = trials.logits({}, images, "Running in float");
  const Matrix rounded = trials.logits(chosen, images, "Checking");
  const std::vector<bool> exact_unknown = trials.unknown({}, images);
  const std::vector<bool> rounded_unknown = trials.unknown(chosen, images);
  const std::vector<bool> is_same = same_answers(model, exact, rounded);
  QuantizationReport report = {.checked = exact.rows(), .int8_layers = std::ssize(chosen.layers)};
  for (int64_t i = 0; i < exact.rows(); ++i) {
    if (is_same[i] && rounded_unknown[i] == exact_unknown[i]) ++report.agreed;
  }
  report.lost_class = find_lost_class(answered_classes(model, exact), answered_classes(model, rounded));
  return report;
}

}  // namespace

std::vector<AnsweredClasses> float_answers(const Checkpoint& model, Images images, Backend& backend,
                                           const OnProgress& on_progress) {
  return answered_classes(model,
                          Trials(model, backend, on_progress).logits({}, images, "Classifying the sample"));
}

Quantization quantize_model(const Checkpoint& model, const QuantizationImages& images, Backend& backend,
                            const OnProgress& on_progress, LevelForm form) {
  const std::vector<QuantizableLayer> found = quantizable_layers(model.inference);
  if (found.empty()) fail("{}: has no layer that gains from int8; export it without --int8", model.path);
  Trials trials(model, backend, on_progress);
  std::vector<QuantizedLayer> layers =
      calibrate_layers(model.inference, found, backend, images.calibration, on_progress, form);

  const Matrix exact = trials.logits({}, images.tuning, "Running in float");
  const size_t kept = choose_float_layers(model, layers, trials, images.tuning, exact);
  Choice chosen = {Layers(layers).subspan(kept)};
  if (form != LevelForm::Symmetric)
    chosen.weights = choose_storage(model, chosen.layers, trials, images.tuning, exact);
  QuantizationReport report = check(model, chosen, trials, images.check);
  for (const QuantizedLayer& layer : Layers(layers).first(kept)) report.float_layers.push_back(layer.name);
  return {chosen.applied_to(model), std::move(report)};
}

}  // namespace resnet
