// Each class is present in an image or not, whatever the others are: a sigmoid for each, and the sum of their
// cross-entropies.
#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "tasks/classes/binary_loss.h"
#include "tasks/classes/class_answers.h"
#include "tasks/classes/class_scores.h"
#include "tasks/classes/curves.h"

namespace resnet {
namespace {

constexpr float kUsualThreshold = 0.5;
constexpr const char* kPresentOutput = "present";

// The objective's inputs.
constexpr const char* kTargets = "targets";                   ///< [batch, classes], from 0 to 1
constexpr const char* kPositiveWeights = "positive_weights";  ///< [batch, classes]: PyTorch's pos_weight
constexpr const char* kWeights = "weights";                   ///< [batch]; 0 for padding

Value input_like(Value logits, const char* name) {
  return logits.graph().input(name, {DType::F32, logits.shape()});
}

using resnet::softplus;
double softplus(double x) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }

Value losses(Value logits, const LossOptions& options) {
  const double smoothing = options.label_smoothing;
  const Value targets = input_like(logits, kTargets) * (1 - smoothing) + smoothing / 2;
  if (options.custom) return weighted(options.custom(logits, targets), kWeights);
  const Value if_present = input_like(logits, kPositiveWeights) * softplus(-logits);
  const Value if_absent = softplus(logits);
  return weighted(reduce_sum(targets * if_present + (1 - targets) * if_absent, {1}), kWeights);
}

Value exact_matches(Value logits) {
  const Value agreement = logits * (input_like(logits, kTargets) - kUsualThreshold);
  return cast(greater(reduce_min(agreement, {1}), scalar_like(logits, 0)), DType::F32);
}

std::vector<float> threshold_of_each(const Thresholds& thresholds, int64_t classes) {
  std::vector<float> least(classes, kUsualThreshold);
  for (const auto& [index, probability] : thresholds) least[index] = probability;
  return least;
}

/// Each label gets a threshold unless it has too few examples to choose one by.
Goals with_other_labels(Goals goals, const ScoredExamples& examples) {
  constexpr int64_t kFewestExamples = 10;
  const std::vector<std::string>& names = examples.class_names;
  const std::vector<int64_t> positives = class_counts(examples.split, std::ssize(names));
  std::vector<std::string> rare;
  for (int index = 0; index < std::ssize(names); ++index) {
    if (std::ranges::count(goals, index, &Goals::value_type::first) > 0) continue;
    if (positives[index] >= kFewestExamples) {
      goals.emplace_back(index, Goal());
    } else {
      rare.push_back(names[index]);
    }
  }
  if (!rare.empty())
    notice("With fewer than {} validation images, these labels keep a threshold of 0.5: {}.", kFewestExamples,
           quote_some(rare));
  return goals;
}

class MultilabelScorer : public Scorer {
 public:
  MultilabelScorer(const ClassTask& task, const DataSplit& split, int classes, const Thresholds& thresholds)
      : task_(task),
        split_(split),
        least_(threshold_of_each(thresholds, classes)),
        curves_(classes),
        rejected_(classes) {
    counts_.task = task.name();
    counts_.classes.resize(classes);
  }

  void add(std::span<const float> logits, int64_t example) override {
    const std::span<const int32_t> labels = split_.classes_of(example);
    ++counts_.examples;
    for (const int32_t label : labels) ++counts_.classes.at(label).examples;
    ++examples_with_[{labels.begin(), labels.end()}];
    if (!all_finite(logits)) {
      ++counts_.non_finite;
      curves_.give_up();
      loss_sum_ = std::numeric_limits<double>::quiet_NaN();
      return;
    }
    const std::vector<float> probabilities = task_.probabilities(logits);
    curves_.add(probabilities, labels);
    loss_sum_ += task_.loss(logits, labels);

    std::optional<Mistake> worst;
    for (int index = 0; index < std::ssize(logits); ++index) {
      const bool applies = std::ranges::binary_search(labels, index);
      const double probability = probabilities[index];
      if (count_answer(index, probabilities[index], applies)) continue;
      const Mistake mistake = applies
                                  ? Mistake{example, index, Mistake::kNone, 1 - probability, -logits[index]}
                                  : Mistake{example, Mistake::kNone, index, probability, logits[index]};
      if (!worst || mistake.margin > worst->margin) worst = mistake;
    }
    if (worst) {
      counts_.offer(*worst);
    } else {
      ++exact_matches_;
    }
  }

  Metrics result() const override {
    Metrics metrics = counts_;
    if (metrics.examples == 0) return metrics;
    metrics.top5 = std::numeric_limits<double>::quiet_NaN();
    metrics.loss = loss_sum_ / static_cast<double>(metrics.examples);
    for (size_t index = 0; index < rejected_.size(); ++index)
      metrics.balanced_accuracy += balanced_accuracy(index) / static_cast<double>(rejected_.size());
    for (const auto& [labels, count] : examples_with_)
      metrics.majority_share = std::max(metrics.majority_share, fraction(count, metrics.examples));
    curves_.fill_in(metrics);
    complete_class_scores(metrics, exact_matches_, std::ssize(metrics.classes));
    return metrics;
  }

 private:
  /// Returns whether it is right.
  bool count_answer(int index, float probability, bool applies) {
    const bool present = probability >= least_[index];
    counts_.classes[index].predicted += present;
    counts_.classes[index].correct += present && applies;
    rejected_[index] += !present && !applies;
    counts_.count_confidence(probability, applies);
    return present == applies;
  }

  /// The mean of the share of right answers among the images with the label, and among those without.
  double balanced_accuracy(size_t index) const {
    const ClassScore& score = counts_.classes[index];
    const int64_t negatives = counts_.examples - score.examples;
    if (negatives == 0) return score.recall().value();
    const double specificity = fraction(rejected_[index], negatives);
    return (score.recall().value_or(specificity) + specificity) / 2;
  }

  const ClassTask& task_;
  const DataSplit& split_;
  std::vector<float> least_;
  CurveAccumulator curves_;
  Metrics counts_;
  std::vector<int64_t> rejected_;  ///< each label's true negatives
  std::map<std::vector<int32_t>, int64_t> examples_with_;
  int64_t exact_matches_ = 0;
  double loss_sum_ = 0;
};

class Multilabel : public ClassTask {
 public:
  std::string_view name() const override { return "multilabel"; }
  TargetKind target_kind() const override { return TargetKind::ClassSet; }

  Objective objective(const LossOptions& options) const override {
    if (options.custom && options.has_class_weights)
      fail_usage(
          "--class_weights weighs each label's part of the loss, which a loss of your own hides; weigh them "
          "there");
    if (options.target_threshold > 0)
      fail_usage("--bce_target_threshold needs one label for each image; set it to 0");
    return {[options](Value logits) { return losses(logits, options); }, exact_matches};
  }

  // The loss is linear in the targets, so a mixed row simply has a blend of its two examples'.
  TensorMap targets(const Batch& batch, const DataSplit& split, int64_t classes,
                    std::span<const float> class_weights) const override {
    const int64_t rows = std::ssize(batch.indices);
    Tensor targets(DType::F32, {rows, classes}), positive_weights(DType::F32, {rows, classes});
    Tensor weights(DType::F32, {rows});
    const auto add = [&](int64_t row, int64_t example, double share) {
      if (example == Batch::kNoExample) return;
      weights.values<float>()[row] = 1;
      for (const int32_t label : split.classes_of(example))
        targets.values<float>()[row * classes + label] += static_cast<float>(share);
    };
    const bool mixed = !batch.mixed_in.empty();
    for (int64_t row = 0; row < rows; ++row) {
      const double own_share = mixed ? batch.mixed_in[row].own_share : 1;
      add(row, batch.indices[row], own_share);
      if (mixed) add(row, batch.mixed_in[row].index, 1 - own_share);
      const std::span<float> own_weights = positive_weights.values<float>().subspan(row * classes, classes);
      std::ranges::fill(own_weights, 1);
      std::ranges::copy(class_weights, own_weights.begin());
    }
    return {{kTargets, targets}, {kPositiveWeights, positive_weights}, {kWeights, weights}};
  }

  // The images with a label then weigh as much as those without.
  std::vector<float> balanced_weights(const DataSplit& split, int64_t classes) const override {
    std::vector<float> weights;
    for (const int64_t positives : class_counts(split, classes)) {
      const int64_t negatives = split.size() - positives;
      weights.push_back(positives > 0 && negatives > 0 ? static_cast<float>(fraction(negatives, positives))
                                                       : 1);
    }
    return weights;
  }

  std::unique_ptr<Scorer> scorer(const DataSplit& split, const CheckpointInfo& model,
                                 const std::map<std::string, MetricFunction>& /*custom*/) const override {
    return std::make_unique<MultilabelScorer>(*this, split, static_cast<int>(model.classes.size()),
                                              model.calibration.thresholds);
  }

  std::span<const Criterion> criteria() const override { return criteria_; }
  const Criterion& usual_criterion() const override { return criterion_named("mean_average_precision"); }

  ScoreSheet score_sheet(const Evaluation& e) const override {
    ScoreSheet sheet = {
        .brief = {headline().describe(e.top1)},
        .meaning =
            "Average precision tells how well a label's images rank above the others; guessing would score "
            "the share of images that have the label.",
        .cards = {{"Mean average precision", percent(e.mean_average_precision), "over the labels"},
                  {"Exact match", percent(e.top1), "every label is right; " + describe_top1_interval(e)},
                  {"F1", percent(e.f1), "mean over the labels"}},
        .sections = {ReportSection::Mistakes, ReportSection::Classes, ReportSection::ClassCurves,
                     ReportSection::ShareByProbability}};
    if (e.mean_average_precision) {
      sheet.brief.push_back(usual_criterion().describe(*e.mean_average_precision));
      sheet.scalars["mean_average_precision"] = *e.mean_average_precision;
    }
    complete_class_sheet(sheet, e, "set of labels");
    return sheet;
  }

  double loss(std::span<const float> logits, std::span<const int32_t> labels) const override {
    double sum = 0;
    for (int32_t index = 0; index < std::ssize(logits); ++index)
      sum += softplus(std::ranges::binary_search(labels, index) ? -logits[index] : logits[index]);
    return sum;
  }

  std::vector<float> probabilities(std::span<const float> logits) const override {
    require_finite(logits);
    std::vector<float> probabilities(logits.size());
    std::ranges::transform(logits, probabilities.begin(),
                           [](double logit) { return static_cast<float>(1 / (1 + std::exp(-logit))); });
    return probabilities;
  }

  std::vector<RankedClass> decide(std::span<const float> logits, int top_k,
                                  const Thresholds& thresholds) const override {
    const std::vector<float> all = probabilities(logits);
    const std::vector<float> least = threshold_of_each(thresholds, std::ssize(all));
    std::vector<RankedClass> classes(all.size());
    for (int index = 0; index < std::ssize(all); ++index)
      classes[index] = {index, all[index], all[index] >= least[index]};
    return ranked(std::move(classes), logits, top_k);
  }

  std::unique_ptr<AnswerFormat> answer_format(const CheckpointInfo& model,
                                              const std::vector<std::string>& names,
                                              int top_k) const override {
    const Thresholds& thresholds = model.calibration.thresholds;
    if (thresholds.empty()) return class_answer_format(*this, names, top_k, Presence::Shown);
    Thresholds of_all;
    for (const float least : threshold_of_each(thresholds, std::ssize(names)))
      of_all.push_back({static_cast<int>(of_all.size()), least});
    return class_answer_format(*this, names, top_k, Presence::Shown, of_all);
  }

  Thresholds thresholds_for(const Goals& goals, const ScoredExamples& examples) const override {
    return fit_thresholds(with_other_labels(goals, examples), examples, Claims::Independent);
  }

  std::vector<TaskOutput> outputs(const CheckpointInfo& /*model*/) const override {
    return {{.name = kPresentOutput, .type = TaskOutput::Type::Flag, .for_each_class = true},
            {.name = kLabelsOutput,
             .type = TaskOutput::Type::Name,
             .for_each_class = true,
             .spells = kPresentOutput},
            {.name = kProbabilitiesOutput, .for_each_class = true, .activation = "Sigmoid"}};
  }

  OutputValues output_values(std::span<const float> logits, const CheckpointInfo& model) const override {
    const std::vector<float> all = probabilities(logits);
    std::vector<double> present(all.size());
    for (const int32_t index : answer(logits, model.calibration.thresholds)) present[index] = 1;
    return {{kPresentOutput, present}, {kProbabilitiesOutput, {all.begin(), all.end()}}};
  }

  std::map<std::string, Value> exported_outputs(Value logits, const CheckpointInfo& model) const override {
    const int64_t classes = logits.shape()[1];
    const std::vector<float> least = threshold_of_each(model.calibration.thresholds, classes);
    const Tensor row(DType::F32, {classes}, {least.begin(), least.end()});
    return {{kPresentOutput, greater_equal(sigmoid(logits), logits.graph().constant(row))}};
  }

 private:
  std::vector<Criterion> criteria_ = class_criteria("exact match", "Exact match");
};

}  // namespace

const Task& multilabel_task() {
  static const Multilabel task;
  return task;
}

}  // namespace resnet
