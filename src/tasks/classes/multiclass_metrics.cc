#include "tasks/classes/multiclass_metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"
#include "tasks/classes/class_scores.h"
#include "tasks/task.h"

namespace resnet {
namespace {

int rank_of_label(std::span<const float> logits, int label) {
  int rank = 0;
  for (int i = 0; i < std::ssize(logits); ++i) {
    rank += logits[i] > logits[label] || (logits[i] == logits[label] && i < label);
  }
  return rank;
}

}  // namespace

Softmax::Softmax(std::span<const float> logits) : largest_(std::ranges::max(logits)) {
  for (const float logit : logits) total_ += std::exp(logit - largest_);
}

double Softmax::probability(float logit) const { return std::exp(logit - largest_) / total_; }

double Softmax::cross_entropy(float logit_of_label) const {
  return (largest_ - logit_of_label) + std::log(total_);
}

std::vector<float> softmax_probabilities(std::span<const float> logits) {
  const Softmax softmax(logits);
  std::vector<float> probabilities(logits.size());
  std::ranges::transform(logits, probabilities.begin(),
                         [&](float logit) { return static_cast<float>(softmax.probability(logit)); });
  return probabilities;
}

int chosen_class(std::span<const float> logits, std::span<const float> probabilities,
                 const Thresholds& thresholds) {
  std::vector<float> candidates(logits.begin(), logits.end());
  for (const auto& [index, least] : thresholds) {
    if (probabilities[index] >= least) return index;
    candidates[index] = -std::numeric_limits<float>::infinity();
  }
  return static_cast<int>(std::ranges::max_element(candidates) - candidates.begin());
}

MetricsAccumulator::MetricsAccumulator(int classes, Thresholds thresholds)
    : thresholds_(std::move(thresholds)), curves_(classes) {
  counts_.classes.resize(classes);
}

void MetricsAccumulator::add(std::span<const float> logits, int label, int64_t example) {
  if (logits.size() != counts_.classes.size() || label < 0 || label >= std::ssize(logits)) {
    fail("example {} has label {} and {} logits, but there are {} classes", example, label, logits.size(),
         counts_.classes.size());
  }
  ++counts_.examples;
  ++counts_.classes[label].examples;
  if (!all_finite(logits)) {
    ++counts_.non_finite;
    curves_.give_up();
    loss_sum_ = std::numeric_limits<double>::quiet_NaN();
    return;
  }
  const std::vector<float> probabilities = softmax_probabilities(logits);
  curves_.add(probabilities, std::span(&label, 1));
  const int predicted = chosen_class(logits, probabilities, thresholds_);
  const Softmax softmax(logits);
  const double confidence = softmax.probability(logits[predicted]);
  const double margin = static_cast<double>(logits[predicted]) - logits[label];
  const bool hit = predicted == label;

  loss_sum_ += softmax.cross_entropy(logits[label]);
  top5_hits_ += hit || rank_of_label(logits, label) < 5;
  ++counts_.classes[predicted].predicted;
  counts_.classes[label].correct += hit;

  counts_.count_confidence(confidence, hit);
  const std::pair cell(label, predicted);
  if (counts_.confusion.size() < Metrics::kConfusionCellsKept || counts_.confusion.contains(cell)) {
    ++counts_.confusion[cell];
  }
  if (!hit) counts_.offer({example, label, predicted, confidence, margin});
}

Metrics MetricsAccumulator::result() const {
  Metrics metrics = counts_;
  if (metrics.examples == 0) return metrics;
  const auto examples = static_cast<double>(metrics.examples);

  int64_t hits = 0;
  int classes_present = 0;
  for (const ClassScore& score : metrics.classes) {
    hits += score.correct;
    classes_present += score.examples > 0;
    metrics.balanced_accuracy += score.recall().value_or(0);
    metrics.majority_share = std::max(metrics.majority_share, fraction(score.examples, metrics.examples));
  }
  metrics.balanced_accuracy /= classes_present;
  metrics.top5 = fraction(top5_hits_, metrics.examples);
  metrics.loss = loss_sum_ / examples;
  curves_.fill_in(metrics);
  complete_class_scores(metrics, hits, /*answers_of_each_example=*/1);
  return metrics;
}

}  // namespace resnet
