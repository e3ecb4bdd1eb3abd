#include "inspect/audit/suspects.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <numbers>

#include "data/classes.h"
#include "features/linear/cross_validation.h"
#include "tasks/numbers/scales.h"

namespace resnet {
namespace {

/// Each miss in the deviations of its column's usual ones, which the median tells whatever the wrong values
/// are.
Matrix standard_misses(const LinearProblem& problem, const Matrix& logits) {
  constexpr float kMedianOfNormalMisses = 0.6745F, kLeastShareOfDeviation = 0.02F;
  Matrix misses(logits.rows(), logits.columns(), "the errors");
  for (int64_t column = 0; column < logits.columns(); ++column) {
    const NumberScale& scale = problem.loss.scales[column];
    std::vector<float> sizes;
    for (int64_t row = 0; row < logits.rows(); ++row) {
      const float truth = problem.examples.targets.numbers(row)[column];
      if (!std::isnan(truth))
        sizes.push_back(misses[row][column] = std::abs(estimate(logits[row][column], scale).value - truth));
    }
    std::ranges::sort(sizes);
    const float usual =
        std::max(sizes[sizes.size() / 2] / kMedianOfNormalMisses, kLeastShareOfDeviation * scale.deviation);
    for (int64_t row = 0; row < logits.rows(); ++row) misses[row][column] /= usual;
  }
  return misses;
}

}  // namespace

std::vector<SuspectLabel> suspect_classes(const LinearProblem& problem, const ClassTask& task,
                                          const Monitor& monitor) {
  constexpr double kPenalty = 0.1;  // so strong that the classifier does not learn wrong labels
  const DataSplit& examples = problem.examples;
  std::array<LinearModel, kFolds> models;
  for (int fold = 0; fold < kFolds; ++fold) {
    monitor.progress({"Checking the labels", fold * examples.size(), kFolds * examples.size()});
    models.at(fold) = fit_linear_model(problem, kPenalty, monitor, FoldSet().set(fold)).model;
  }
  std::vector<SuspectLabel> suspects;
  std::vector<float> logits(problem.outputs);
  for (int64_t row = 0; row < examples.size(); ++row) {
    models.at(problem.folds[row]).apply(problem.features[row], logits);
    const std::span<const int32_t> labels = examples.classes_of(row);
    std::vector<int32_t> answer = task.answer(logits, {});
    if (!std::ranges::equal(answer, labels))
      suspects.push_back({row, std::move(answer), {}, std::exp(-task.loss(logits, labels))});
  }
  std::ranges::stable_sort(suspects, {}, &SuspectLabel::probability_of_label);
  return suspects;
}

std::vector<SuspectLabel> suspect_numbers(LinearProblem problem, const std::vector<std::string>& columns,
                                          const Monitor& monitor) {
  constexpr float kSuspectMiss = 3;
  monitor.progress({"Checking the labels"});
  problem.loss.scales = scales_of(problem.examples, columns);
  const CrossValidation fits = cross_validate(problem, /*nested=*/false, monitor);
  Matrix logits(problem.examples.size(), problem.outputs, "the logits");
  for (int64_t row = 0; row < logits.rows(); ++row)
    fits.models.at(problem.folds[row]).apply(problem.features[row], logits[row]);
  const Matrix misses = standard_misses(problem, logits);
  std::vector<SuspectLabel> suspects;
  for (int64_t row = 0; row < logits.rows(); ++row) {
    const float miss = std::ranges::max(misses[row]);
    if (miss < kSuspectMiss) continue;
    suspects.push_back({.example = row, .probability_of_label = std::erfc(miss / std::numbers::sqrt2)});
    for (int64_t column = 0; column < logits.columns(); ++column) {
      const NumberScale& scale = problem.loss.scales[column];
      suspects.back().answered_numbers.push_back(spelt(estimate(logits[row][column], scale).value, scale));
    }
  }
  std::ranges::stable_sort(suspects, std::greater(), [&](const SuspectLabel& suspect) {
    return std::ranges::max(misses[suspect.example]);
  });
  return suspects;
}

std::string describe_answer(const SuspectLabel& suspect, const std::vector<std::string>& class_names) {
  if (suspect.answered_numbers.empty()) return join_classes(suspect.answer, class_names);
  return fmt::to_string(fmt::join(suspect.answered_numbers, "; "));
}

}  // namespace resnet
