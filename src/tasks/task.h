#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "data/loader/batch.h"
#include "data/split.h"
#include "image/heat_map.h"
#include "nn/step.h"
#include "resnet/data_config.h"
#include "tasks/answer_format.h"
#include "tasks/criteria.h"
#include "tasks/metrics.h"
#include "tasks/outputs.h"
#include "tasks/score_sheet.h"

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
  bool has_class_weights = false;
  /// Those of the model's readout.
  std::vector<NumberScale> scales;
};

/// Scores the examples of one split, one by one.
class Scorer {
 public:
  virtual ~Scorer() = default;
  virtual void add(std::span<const float> logits, int64_t example) = 0;
  /// All but what only the caller knows: the step, what was skipped, and the names of the classes.
  virtual Metrics result() const = 0;
};

/// What targets and logits mean. Training, evaluation, prediction, the server and the exports ask their task,
/// and never read a target or a particular score themselves. A task has no state.
class Task {
 public:
  virtual ~Task() = default;

  /// As --task takes it, and as checkpoints store it.
  virtual std::string_view name() const = 0;
  /// What the readers of data are to find for each image.
  virtual TargetKind target_kind() const = 0;

  /// Its answers are numbers rather than classes. Any rounding shows in them, and any distortion of the
  /// image.
  virtual bool measures() const { return false; }
  /// Its model is a memory of the training images. It has no loss, and so no `objective` or `targets`.
  virtual bool remembers() const { return false; }

  // Training
  /// What a new model needs to know of its training targets. Throws Error if they cannot be learnt.
  virtual Readout readout_for(const DataSplit& train, const std::vector<std::string>& names) const;
  /// Completes that, from the model's scores on images that it was not trained on.
  virtual void fit_to_held_out(Readout& /*readout*/, const Metrics& /*held_out*/) const {}
  /// Throws UsageError on options that do not suit.
  virtual Objective objective(const LossOptions& options) const;
  /// The objective's inputs for a batch of `split`. No `class_weights` means that all count alike.
  virtual TensorMap targets(const Batch& batch, const DataSplit& split, int64_t classes,
                            std::span<const float> class_weights) const;
  /// The weights that give each class the same share of the loss. By default it throws UsageError.
  virtual std::vector<float> balanced_weights(const DataSplit& split, int64_t classes) const;

  // Scores
  /// `split` and `model` must outlive the scorer.
  virtual std::unique_ptr<Scorer> scorer(const DataSplit& split, const CheckpointInfo& model,
                                         const std::map<std::string, MetricFunction>& custom) const = 0;
  /// Throws Error unless the scorer can take `custom`'s metrics. By default it takes none.
  virtual void require_suits(const Model& custom) const;
  virtual ScoreSheet score_sheet(const Evaluation& evaluation) const = 0;

  /// The scores that --best_metric can go by. The first is the headline, which curves and --stop_threshold
  /// follow.
  virtual std::span<const Criterion> criteria() const = 0;
  const Criterion& headline() const { return criteria().front(); }
  /// Which checkpoint is the best, unless --best_metric says otherwise.
  virtual const Criterion& usual_criterion() const { return headline(); }
  /// Throws UsageError.
  const Criterion& criterion_named(std::string_view criterion) const;

  // Answers. Those from logits throw Error if one is NaN or infinite.
  /// The classes that are present in one image, and then others up to `top_k` in all. Each group is best
  /// first, and equal ones by index. By default there are none.
  virtual std::vector<RankedClass> decide(std::span<const float> logits, int top_k,
                                          const Thresholds& thresholds) const;
  /// Whether rounding, which made the one of the other, has kept the answer.
  virtual bool same_answer(std::span<const float> logits, std::span<const float> other,
                           const CheckpointInfo& model) const = 0;
  /// Shows `top_k` classes where there is room for just so many. `names` stand for the model's own, and must
  /// outlive it.
  virtual std::unique_ptr<AnswerFormat> answer_format(const CheckpointInfo& model,
                                                      const std::vector<std::string>& names,
                                                      int top_k) const = 0;

  // Heat maps
  /// The logits whose maps explain the decision. By default, all.
  virtual std::vector<int> explained(const Decision& decision) const;
  /// Whether an image may have several maps, whose files must then be told apart.
  virtual bool has_several_maps(const CheckpointInfo& model) const { return model.classes.size() > 1; }
  /// The one scale of all images' maps. By default each has its own.
  virtual std::optional<HeatRange> heat_range(const CheckpointInfo& /*model*/) const { return std::nullopt; }

  // The server and the exports. A task states its outputs twice: on the host, and as a graph.
  virtual std::vector<TaskOutput> outputs(const CheckpointInfo& model) const = 0;
  virtual OutputValues output_values(std::span<const float> logits, const CheckpointInfo& model) const = 0;
  /// Those that are neither names nor an activation.
  virtual std::map<std::string, Value> exported_outputs(Value logits, const CheckpointInfo& model) const = 0;
};

/// Those of the model's task, and `kUnknownOutput` and `kFamiliarityOutput` if it has a rule for unknown
/// images.
std::vector<TaskOutput> outputs_of(const CheckpointInfo& model);

/// For the tasks' own use.
bool all_finite(std::span<const float> logits);
void require_finite(std::span<const float> logits);
/// `losses` times the input `weights`. Throws Error unless there is one for each example.
Value weighted(Value losses, const char* weights);

std::vector<const Task*> all_tasks();
/// Throws an Error, which asks for a newer release, if there is no such task.
const Task& task_named(std::string_view name);
/// The one that `config` names, or the default.
const Task& task_of(const DataConfig& config);
std::vector<std::string> task_names();
/// Those of any task.
std::vector<std::string> criterion_names();

}  // namespace resnet
