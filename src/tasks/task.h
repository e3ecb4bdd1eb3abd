#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "data/loader/batch.h"
#include "data/split.h"
#include "nn/step.h"
#include "tasks/metrics.h"

namespace resnet {

struct LossOptions {
  double label_smoothing = 0;
  /// Batches are mixed, and a row's loss is that of both its examples, each by its share.
  bool mixed = false;
  /// A user's, in place of the task's own.
  LossFunction custom;
};

struct RankedClass {
  int index = 0;
  float probability = 0;
};

/// Scores the examples of one split, one by one.
class Scorer {
 public:
  virtual ~Scorer() = default;
  virtual void add(std::span<const float> logits, int64_t example) = 0;
  /// All but what only the caller knows: the step, what was skipped, and the names of the classes.
  virtual Metrics result() const = 0;
};

/// What labels and logits mean. Training, evaluation, prediction, the server and the exports ask their task,
/// and never read a label themselves. A task has no state.
class Task {
 public:
  virtual ~Task() = default;

  /// As --task takes it, and as checkpoints store it.
  virtual std::string_view name() const = 0;

  virtual Objective objective(const LossOptions& options) const = 0;
  /// The objective's inputs for a batch of `split`. No `class_weights` means that all count alike.
  virtual TensorMap targets(const Batch& batch, const DataSplit& split,
                            std::span<const float> class_weights) const = 0;
  /// The weights that give each class the same share of the loss.
  virtual std::vector<float> balanced_weights(const DataSplit& split, int64_t classes) const = 0;

  /// `split` must outlive the scorer.
  virtual std::unique_ptr<Scorer> scorer(const DataSplit& split, int classes,
                                         const std::map<std::string, MetricFunction>& custom) const = 0;

  /// Both throw Error if a logit is NaN or infinite.
  virtual std::vector<float> probabilities(std::span<const float> logits) const = 0;
  /// The answer for one image: at most `top_k` classes, best first, and equal ones by index.
  virtual std::vector<RankedClass> decide(std::span<const float> logits, int top_k) const = 0;
  /// The operator that gives `probabilities`, by the name that both TensorFlow and ONNX have for it.
  virtual const char* exported_activation() const = 0;
};

/// Throws an Error, which asks for a newer release, if there is no such task.
const Task& task_named(std::string_view name);
std::vector<std::string> task_names();

}  // namespace resnet
