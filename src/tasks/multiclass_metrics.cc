#include "tasks/multiclass_metrics.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "core/error.h"

namespace resnet {
namespace {

double fraction(int64_t part, int64_t whole) {
  return static_cast<double>(part) / static_cast<double>(whole);
}

int rank_of_label(std::span<const float> logits, int label) {
  int rank = 0;
  for (int i = 0; i < std::ssize(logits); ++i) {
    rank += logits[i] > logits[label] || (logits[i] == logits[label] && i < label);
  }
  return rank;
}

std::pair<double, double> wilson_interval(double share, double count) {
  constexpr double kZ = 1.959963984540054;  // 95% of a normal distribution lies within this many deviations
  const double pull = kZ * kZ / count;
  const double centre = (share + pull / 2) / (1 + pull);
  const double radius = kZ * std::sqrt((share * (1 - share) + pull / 4) / count) / (1 + pull);
  return {std::clamp(centre - radius, 0.0, share), std::clamp(centre + radius, share, 1.0)};
}

}  // namespace

Softmax::Softmax(std::span<const float> logits) : largest_(std::ranges::max(logits)) {
  for (const float logit : logits) total_ += std::exp(logit - largest_);
}

double Softmax::probability(float logit) const { return std::exp(logit - largest_) / total_; }

double Softmax::cross_entropy(float logit_of_label) const {
  return (largest_ - logit_of_label) + std::log(total_);
}

MetricsAccumulator::MetricsAccumulator(int classes) { counts_.classes.resize(classes); }

void MetricsAccumulator::add(std::span<const float> logits, int label, int64_t example) {
  if (logits.size() != counts_.classes.size() || label < 0 || label >= std::ssize(logits)) {
    fail("example {} has label {} and {} logits, but there are {} classes", example, label, logits.size(),
         counts_.classes.size());
  }
  ++counts_.examples;
  ++counts_.classes[label].examples;
  if (!std::ranges::all_of(logits, [](float logit) { return std::isfinite(logit); })) {
    ++counts_.non_finite;
    loss_sum_ = std::numeric_limits<double>::quiet_NaN();
    return;
  }
  const auto predicted = static_cast<int>(std::ranges::max_element(logits) - logits.begin());
  const Softmax softmax(logits);
  const double confidence = softmax.probability(logits[predicted]);
  const double margin = static_cast<double>(logits[predicted]) - logits[label];
  const bool hit = predicted == label;

  loss_sum_ += softmax.cross_entropy(logits[label]);
  top5_hits_ += rank_of_label(logits, label) < 5;
  ++counts_.classes[predicted].predicted;
  counts_.classes[label].correct += hit;

  const auto part = static_cast<size_t>(confidence * Metrics::kConfidenceBins);
  ConfidenceBin& bin = counts_.confidence_bins[std::min(part, Metrics::kConfidenceBins - 1)];
  ++bin.examples;
  bin.correct += hit;
  bin.confidence_sum += confidence;

  const std::pair cell(label, predicted);
  if (counts_.confusion.size() < Metrics::kConfusionCellsKept || counts_.confusion.contains(cell)) {
    ++counts_.confusion[cell];
  }
  if (!hit) keep_if_confident({example, label, predicted, confidence, margin});
}

void MetricsAccumulator::keep_if_confident(const Mistake& mistake) {
  const auto order = [](const Mistake& m) { return std::tuple(-m.confidence, -m.margin, m.example); };
  std::vector<Mistake>& kept = counts_.mistakes;
  kept.insert(std::ranges::upper_bound(kept, order(mistake), {}, order), mistake);
  if (kept.size() > Metrics::kMistakesKept) kept.pop_back();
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
  metrics.top1 = fraction(hits, metrics.examples);
  metrics.top5 = fraction(top5_hits_, metrics.examples);
  metrics.loss = loss_sum_ / examples;
  std::tie(metrics.top1_low, metrics.top1_high) = wilson_interval(metrics.top1, examples);
  for (const ConfidenceBin& bin : metrics.confidence_bins) {
    metrics.calibration_error += std::abs(bin.confidence_sum - static_cast<double>(bin.correct)) / examples;
  }
  return metrics;
}

}  // namespace resnet
