#pragma once

#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/calibration.h"
#include "data/loader/batch.h"
#include "data/split.h"
#include "nn/step.h"
#include "tasks/criteria.h"
#include "tasks/metrics.h"

namespace resnet {

struct LossOptions {
  double label_smoothing = 0;
  /// Batches are mixed, and a row's loss is that of both its examples, each by its share.
  bool mixed = false;
  /// A user's, in place of the task's own.
  LossFunction custom;
  /// With one label: the mean over the classes of binary cross-entropy, as timm's BinaryCrossEntropy.
  bool binary = false;
  /// If above 0, targets above it become 1 and the others 0.
  double target_threshold = 0;
};

struct RankedClass {
  int index = 0;
  float probability = 0;
  bool present = false;  ///< it is the answer, or one of them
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
  /// Whether an image may have any number of classes, rather than exactly one.
  virtual bool takes_several_labels() const = 0;
  /// Which checkpoint is the best, unless --best_metric says otherwise.
  virtual const Criterion& usual_criterion() const = 0;

  virtual Objective objective(const LossOptions& options) const = 0;
  /// The objective's inputs for a batch of `split`. No `class_weights` means that all count alike.
  virtual TensorMap targets(const Batch& batch, const DataSplit& split, int64_t classes,
                            std::span<const float> class_weights) const = 0;
  /// The weights that give each class the same share of the loss.
  virtual std::vector<float> balanced_weights(const DataSplit& split, int64_t classes) const = 0;

  /// `split` must outlive the scorer. `custom` metrics take one label, and so suit only a task that has one.
  virtual std::unique_ptr<Scorer> scorer(const DataSplit& split, int classes, const Thresholds& thresholds,
                                         const std::map<std::string, MetricFunction>& custom) const = 0;

  /// One example's cross-entropy. `labels` are its classes, ascending.
  virtual double loss(std::span<const float> logits, std::span<const int32_t> labels) const = 0;

  /// These three throw Error if a logit is NaN or infinite.
  virtual std::vector<float> probabilities(std::span<const float> logits) const = 0;
  /// The classes that are present in one image, and then others up to `top_k` in all. Each group is best
  /// first, and equal ones by index.
  virtual std::vector<RankedClass> decide(std::span<const float> logits, int top_k,
                                          const Thresholds& thresholds) const = 0;
  /// Those that are present, ascending.
  std::vector<int32_t> answer(std::span<const float> logits, const Thresholds& thresholds) const;

  /// The same answer in a graph, for the exports: the class as I32 [batch], or with several labels whether
  /// each is present, as Bool [batch, classes].
  virtual Value exported_answer(Value logits, const Thresholds& thresholds) const = 0;
  /// The operator that gives `probabilities`, by the name that both TensorFlow and ONNX have for it.
  virtual const char* exported_activation() const = 0;
};

/// Throws Error if `custom` has metrics, and the task is none that they suit.
void require_metrics_for(const Task& task, const Model& custom);

/// For the tasks' own use.
bool all_finite(std::span<const float> logits);
void require_finite(std::span<const float> logits);
/// `losses` times the input `weights`. Throws Error unless there is one for each example.
Value weighted(Value losses, const char* weights);
/// `Task::decide`, for classes of which it is settled whether they are present.
std::vector<RankedClass> ranked(std::vector<RankedClass> classes, std::span<const float> logits, int top_k);

/// Throws an Error, which asks for a newer release, if there is no such task.
const Task& task_named(std::string_view name);
std::vector<std::string> task_names();

}  // namespace resnet
