#pragma once

#include "tasks/classes/thresholds.h"
#include "tasks/task.h"

namespace resnet {

/// A task that answers with classes, each of which has a probability. Calibration, heat maps and the audit of
/// labels need one.
class ClassTask : public Task {
 public:
  /// One example's cross-entropy. `labels` are its classes, ascending.
  virtual double loss(std::span<const float> logits, std::span<const int32_t> labels) const = 0;
  /// Throws Error if a logit is NaN or infinite.
  virtual std::vector<float> probabilities(std::span<const float> logits) const = 0;
  /// The classes that are present, ascending.
  std::vector<int32_t> answer(std::span<const float> logits, const Thresholds& thresholds) const;
  bool same_answer(std::span<const float> logits, std::span<const float> other,
                   const Thresholds& thresholds) const override;

  /// Throws UsageError if no thresholds could meet `goals`, whatever the model.
  virtual void require_possible(const Goals& /*goals*/, size_t /*classes*/) const {}
  /// Throws Error if the examples allow no thresholds that meet `goals`.
  virtual Thresholds thresholds_for(const Goals& goals, const ScoredExamples& examples) const = 0;

  /// `answer_format`, which also shows the decision and the thresholds that it was made by.
  virtual std::unique_ptr<AnswerFormat> decision_format(const std::vector<std::string>& names, int top_k,
                                                        const Thresholds& thresholds) const = 0;

  /// What tells the file of this class's heat map from the image's others, if it can have any.
  virtual std::string heat_map_suffix(int index) const = 0;
};

/// Throws a UsageError, which names `purpose`, if the task has no classes.
const ClassTask& with_classes(const Task& task, std::string_view purpose);

/// How the model's answers are shown: with its thresholds, if it has any. `names` must outlive it.
std::unique_ptr<AnswerFormat> answer_format_of(const CheckpointInfo& model,
                                               const std::vector<std::string>& names, int top_k);

/// `Task::decide`, for classes of which it is settled whether they are present.
std::vector<RankedClass> ranked(std::vector<RankedClass> classes, std::span<const float> logits, int top_k);

}  // namespace resnet
