#pragma once

#include "tasks/classes/thresholds.h"
#include "tasks/task.h"

namespace resnet {

/// A task that decides by thresholds, which `calibrate` can set.
class ThresholdTask : public Task {
 public:
  /// What the thresholds apply to, for each logit.
  virtual std::vector<float> thresholded_values(std::span<const float> logits) const = 0;
  /// Throws UsageError if no thresholds could meet `goals`, whatever the model.
  virtual void require_possible(const Goals& /*goals*/, size_t /*classes*/) const {}
  /// Throws Error if the examples allow no thresholds that meet `goals`.
  virtual Thresholds thresholds_for(const Goals& goals, const ScoredExamples& examples) const = 0;
};

/// A task that answers with classes, each of which has a probability. A temperature, sorting and labelling
/// need one.
class ClassTask : public ThresholdTask {
 public:
  /// One example's cross-entropy. `labels` are its classes, ascending.
  virtual double loss(std::span<const float> logits, std::span<const int32_t> labels) const = 0;
  /// Throws Error if a logit is NaN or infinite.
  virtual std::vector<float> probabilities(std::span<const float> logits) const = 0;
  /// The classes that are present, ascending.
  std::vector<int32_t> answer(std::span<const float> logits, const Thresholds& thresholds) const;

  bool same_answer(std::span<const float> logits, std::span<const float> other,
                   const CheckpointInfo& model) const override;
  /// Each class of the answer, or if it has none the likeliest.
  std::vector<int> explained(const Decision& decision) const override;
  std::vector<float> thresholded_values(std::span<const float> logits) const override {
    return probabilities(logits);
  }
};

/// Throws a UsageError, which names `purpose`, if the task has no classes.
const ClassTask& with_classes(const Task& task, std::string_view purpose);

/// `Task::decide`, for classes of which it is settled whether they are present.
std::vector<RankedClass> ranked(std::vector<RankedClass> classes, std::span<const float> logits, int top_k);

}  // namespace resnet
