// Each image is of exactly one class: a softmax, and its cross-entropy.
#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "tasks/classes/binary_loss.h"
#include "tasks/classes/class_answers.h"
#include "tasks/classes/class_scores.h"
#include "tasks/classes/multiclass_metrics.h"

namespace resnet {
namespace {

/// The inputs for one example of each row: its class, I32 [batch], and its weight in the loss, F32 [batch].
struct LabelInputs {
  const char* labels;
  const char* weights;
};
constexpr LabelInputs kOwn = {"labels", "weights"};
constexpr LabelInputs kMixedIn = {"other_labels", "other_weights"};

Value labels_beside(Value logits, const LabelInputs& inputs) {
  return logits.graph().input(inputs.labels, {DType::I32, {kBatch}});
}

Value smoothed_targets(Value logits, const LabelInputs& inputs, double smoothing) {
  const int64_t classes = logits.shape()[1];
  const Value targets = one_hot(labels_beside(logits, inputs), classes);
  return smoothing == 0 ? targets : targets * (1 - smoothing) + smoothing / static_cast<double>(classes);
}

Value binary_losses(Value logits, Value targets) {
  return reduce_mean(softplus(logits) - logits * targets, {1});
}

Value weighted_losses(Value logits, const LabelInputs& inputs, const LossOptions& options) {
  const Value targets = smoothed_targets(logits, inputs, options.label_smoothing);
  if (options.custom) return weighted(options.custom(logits, targets), inputs.weights);
  return weighted(options.binary ? binary_losses(logits, targets) : softmax_cross_entropy(logits, targets),
                  inputs.weights);
}

/// Without class weights, a row's weights are the shares of its examples.
Value thresholded_losses(Value logits, const LossOptions& options) {
  const auto share_of_targets = [&](const LabelInputs& inputs) {
    const Value share = logits.graph().input(inputs.weights, {DType::F32, {kBatch}});
    return reshape(share, {kBatch, 1}) * smoothed_targets(logits, inputs, options.label_smoothing);
  };
  const Value own = share_of_targets(kOwn);
  const Value targets = options.mixed ? own + share_of_targets(kMixedIn) : own;
  return binary_losses(logits,
                       cast(greater(targets, scalar_like(targets, options.target_threshold)), DType::F32));
}

Value highest_class(Value scores) { return reshape(top_k(scores, 1).indices, {kBatch}); }

Value top1_hits(Value logits) {
  return cast(equal(highest_class(logits), labels_beside(logits, kOwn)), DType::F32);
}

/// Scores of which the highest is `chosen_class`'s.
Value scores_under(Value logits, const Thresholds& thresholds) {
  constexpr double kNeverMet = 2;
  const Shape row = {logits.shape()[1]};
  std::vector<double> least(row[0], kNeverMet), is_free(row[0], 1), score_if_met(row[0]);
  double priority = static_cast<double>(thresholds.size()) + 1;  // each is above any probability
  for (const auto& [index, probability] : thresholds) {
    least[index] = probability;
    is_free[index] = 0;
    score_if_met[index] = priority--;
  }
  const auto constant = [&](const std::vector<double>& values) {
    return logits.graph().constant(Tensor(DType::F32, row, values));
  };
  const Value probabilities = softmax(logits);
  const Value is_met = cast(greater_equal(probabilities, constant(least)), DType::F32);
  return probabilities * constant(is_free) + is_met * constant(score_if_met);
}

class MulticlassScorer : public Scorer {
 public:
  MulticlassScorer(const DataSplit& split, int classes, const Thresholds& thresholds,
                   std::map<std::string, MetricFunction> custom)
      : split_(split), scores_(classes, thresholds), custom_(std::move(custom)) {}

  void add(std::span<const float> logits, int64_t example) override {
    const int label = split_.classes_of(example)[0];
    scores_.add(logits, label, example);
    for (const auto& [name, metric] : custom_) custom_sums_[name] += metric(logits, label);
  }

  Metrics result() const override {
    Metrics result = scores_.result();
    for (const auto& [name, sum] : custom_sums_)
      result.metrics[name] = sum / static_cast<double>(result.examples);
    return result;
  }

 private:
  const DataSplit& split_;
  MetricsAccumulator scores_;
  std::map<std::string, MetricFunction> custom_;
  std::map<std::string, double> custom_sums_;
};

class Multiclass : public ClassTask {
 public:
  std::string_view name() const override { return kDefaultTask; }
  TargetKind target_kind() const override { return TargetKind::Class; }

  Objective objective(const LossOptions& options) const override {
    if (options.target_threshold > 0 && (!options.binary || options.has_class_weights))
      fail_usage("--bce_target_threshold needs --bce_loss and no --class_weights; set it to 0");
    const auto losses = [options](Value logits) {
      if (options.target_threshold > 0) return thresholded_losses(logits, options);
      const Value own = weighted_losses(logits, kOwn, options);
      return options.mixed ? own + weighted_losses(logits, kMixedIn, options) : own;
    };
    return {losses, top1_hits};
  }

  TensorMap targets(const Batch& batch, const DataSplit& split, int64_t /*classes*/,
                    std::span<const float> class_weights) const override {
    const int64_t rows = std::ssize(batch.indices);
    TensorMap targets;
    const auto put = [&](const LabelInputs& inputs, int64_t row, int64_t example, double share) {
      Tensor& labels = targets.try_emplace(inputs.labels, DType::I32, Shape{rows}).first->second;
      Tensor& weights = targets.try_emplace(inputs.weights, DType::F32, Shape{rows}).first->second;
      if (example == Batch::kNoExample) return;
      const int32_t label = split.classes_of(example)[0];
      const float class_weight = class_weights.empty() ? 1 : class_weights[label];
      labels.values<int32_t>()[row] = label;
      weights.values<float>()[row] = static_cast<float>(share) * class_weight;
    };
    const bool mixed = !batch.mixed_in.empty();
    for (int64_t row = 0; row < rows; ++row) {
      const double own_share = mixed ? batch.mixed_in[row].own_share : 1;
      put(kOwn, row, batch.indices[row], own_share);
      if (mixed) put(kMixedIn, row, batch.mixed_in[row].index, 1 - own_share);
    }
    return targets;
  }

  std::vector<float> balanced_weights(const DataSplit& split, int64_t classes) const override {
    const std::vector<int64_t> counts = class_counts(split, classes);
    const auto present = static_cast<double>(classes - std::ranges::count(counts, 0));
    std::vector<float> weights(counts.size());
    std::ranges::transform(counts, weights.begin(), [&](int64_t count) {
      const auto examples = static_cast<double>(std::max<int64_t>(count, 1));
      return static_cast<float>(static_cast<double>(split.size()) / (present * examples));
    });
    return weights;
  }

  std::unique_ptr<Scorer> scorer(const DataSplit& split, const CheckpointInfo& model,
                                 const std::map<std::string, MetricFunction>& custom) const override {
    return std::make_unique<MulticlassScorer>(split, static_cast<int>(model.classes.size()),
                                              model.calibration.thresholds, custom);
  }

  void require_suits(const Model& /*custom*/) const override {}

  std::span<const Criterion> criteria() const override { return criteria_; }

  ScoreSheet score_sheet(const Evaluation& e) const override {
    ScoreSheet sheet = {
        .brief = {headline().describe(e.top1)},
        .scalars = {{"accuracy_top_5", e.top5}},
        .meaning = "Accuracy is the share of them whose label is the model's answer.",
        .cards = {{"Accuracy", percent(e.top1), describe_top1_interval(e)},
                  {"Balanced accuracy", percent(e.balanced_accuracy),
                   fmt::format("the commonest class is {} of the images", percent(e.majority_share))}},
        .sections = {ReportSection::Confusion, ReportSection::Mistakes, ReportSection::Classes,
                     ReportSection::ClassCurves, ReportSection::AccuracyByConfidence}};
    if (e.classes.size() > 5) {
      sheet.brief.push_back("top-5 " + percent(e.top5, 2));
      sheet.cards.push_back({"Top-5 accuracy", percent(e.top5), "the label is among the five likeliest"});
    }
    complete_class_sheet(sheet, e, "class");
    return sheet;
  }

  double loss(std::span<const float> logits, std::span<const int32_t> labels) const override {
    return Softmax(logits).cross_entropy(logits[labels[0]]);
  }

  std::vector<float> probabilities(std::span<const float> logits) const override {
    require_finite(logits);
    return softmax_probabilities(logits);
  }

  std::vector<RankedClass> decide(std::span<const float> logits, int top_k,
                                  const Thresholds& thresholds) const override {
    const std::vector<float> all = probabilities(logits);
    const int chosen = chosen_class(logits, all, thresholds);
    std::vector<RankedClass> classes(all.size());
    for (int index = 0; index < std::ssize(all); ++index)
      classes[index] = {index, all[index], index == chosen};
    return ranked(std::move(classes), logits, top_k);
  }

  std::unique_ptr<AnswerFormat> answer_format(const CheckpointInfo& model,
                                              const std::vector<std::string>& names,
                                              int top_k) const override {
    return class_answer_format(*this, names, top_k, Presence::Implied, model.calibration.thresholds);
  }

  void require_possible(const Goals& goals, size_t classes) const override {
    if (goals.size() == classes)
      fail_usage(
          "every class has a goal, but one must take the images that meet no threshold; leave one out");
  }

  Thresholds thresholds_for(const Goals& goals, const ScoredExamples& examples) const override {
    return fit_thresholds(goals, examples, Claims::Exclusive);
  }

  bool has_several_maps(const CheckpointInfo& /*model*/) const override { return false; }

  std::vector<TaskOutput> outputs(const CheckpointInfo& /*model*/) const override {
    return {{.name = kClassesOutput, .type = TaskOutput::Type::Class, .is_plain_from_logits = true},
            {.name = kLabelsOutput, .type = TaskOutput::Type::Name, .spells = kClassesOutput},
            {.name = kProbabilitiesOutput, .for_each_class = true, .activation = "Softmax"}};
  }

  OutputValues output_values(std::span<const float> logits, const CheckpointInfo& model) const override {
    const std::vector<float> all = probabilities(logits);
    OutputValues values;
    values[kClassesOutput].push_back(chosen_class(logits, all, model.calibration.thresholds));
    values[kProbabilitiesOutput].assign(all.begin(), all.end());
    return values;
  }

  std::map<std::string, Value> exported_outputs(Value logits, const CheckpointInfo& model) const override {
    const Thresholds& thresholds = model.calibration.thresholds;
    return {{kClassesOutput, highest_class(thresholds.empty() ? logits : scores_under(logits, thresholds))}};
  }

 private:
  std::vector<Criterion> criteria_ = class_criteria("top-1", "Accuracy");
};

}  // namespace

const Task& multiclass_task() {
  static const Multiclass task;
  return task;
}

}  // namespace resnet
