#include "tasks/classes/class_scores.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "tasks/classes/curves.h"

namespace resnet {
namespace {

double mean_f1(const std::vector<ClassScore>& classes) {
  double sum = 0;
  int classes_seen = 0;
  for (const ClassScore& score : classes) {
    if (score.examples + score.predicted == 0) continue;
    ++classes_seen;
    sum += fraction(2 * score.correct, score.examples + score.predicted);
  }
  return sum / std::max(classes_seen, 1);
}

}  // namespace

void complete_class_scores(Metrics& m, int64_t hits, int64_t answers_of_each_example) {
  m.top1 = fraction(hits, m.examples);
  const std::pair<double, double> interval = wilson_interval(hits, m.examples);
  std::tie(m.top1_low, m.top1_high) = interval;
  m.f1 = mean_f1(m.classes);
  const auto answers = static_cast<double>(m.examples * answers_of_each_example);
  for (const ConfidenceBin& bin : m.confidence_bins)
    m.calibration_error += std::abs(bin.confidence_sum - static_cast<double>(bin.correct)) / answers;

  m.scores = {{"top1", m.top1, interval},
              {"top5", std::isnan(m.top5) ? std::nullopt : std::optional(m.top5)},
              {"loss", m.loss},
              {"balanced_accuracy", m.balanced_accuracy},
              {"majority_share", m.majority_share},
              {"calibration_error", m.calibration_error},
              {"f1", m.f1},
              {"roc_auc", m.roc_auc},
              {"mean_average_precision", m.mean_average_precision}};
}

std::vector<Criterion> class_criteria(const std::string& top1_label, const std::string& top1_caption) {
  const std::string curves =
      fmt::format("images with and without a class, and at most {} probabilities in all",
                  CurveAccumulator::kMostProbabilities);
  return {{"top1", top1_label, top1_caption},
          {"balanced_accuracy", "balanced accuracy"},
          {"f1", "F1"},
          {.name = "roc_auc", .label = "ROC AUC", .needs = curves},
          {.name = "mean_average_precision", .label = "mean average precision", .needs = curves},
          loss_criterion()};
}

std::string describe_top1_interval(const Evaluation& e) {
  return fmt::format("95% interval {} to {}, on {} images", percent(e.top1_low), percent(e.top1_high),
                     e.examples);
}

void complete_class_sheet(ScoreSheet& sheet, const Evaluation& e, std::string_view answer) {
  const auto exactly = [](std::optional<double> share) { return percent(share, 2); };
  sheet.lines = {
      {"Balanced accuracy", fmt::format("{} (the commonest {} is {} of the images)",
                                        exactly(e.balanced_accuracy), answer, exactly(e.majority_share))},
      {"F1", exactly(e.f1)},
      {"ROC AUC", exactly(e.roc_auc)},
      {"Average precision", exactly(e.mean_average_precision)},
      {"Calibration error", exactly(e.calibration_error)}};
  if (!e.mean_average_precision && e.non_finite == 0) {
    sheet.shortfall = fmt::format(
        "There are no curves or areas: they need an image with a label, and at most {} probabilities in all.",
        CurveAccumulator::kMostProbabilities);
  }
  sheet.scalars["accuracy"] = e.top1;
  sheet.cards.push_back({"Loss", fmt::format("{:.3f}", e.loss), "mean cross-entropy"});
  sheet.cards.push_back(
      {"Calibration error", percent(e.calibration_error), "mean gap between confidence and accuracy"});
}

}  // namespace resnet
