#pragma once

#include "data/dataset.h"
#include "data/loader/loader.h"
#include "settings/optimization.h"
#include "settings/stored_settings.h"
#include "tasks/task.h"

namespace resnet {

/// What a run starts from.
struct Origin {
  enum class Kind { Scratch, Pretrained, Resumed };
  Kind kind = Kind::Scratch;
  Checkpoint checkpoint;
  /// Of a resumed run: the step that has been its result or been calibrated since `checkpoint` was saved.
  std::optional<int64_t> declared_model;
  /// Of a resumed run: the settings that --allow_changes let through, in words.
  std::string changes;

  /// The way out, for a message that refuses the checkpoint.
  const char* advice() const {
    return kind == Kind::Resumed ? "use a new --model_dir, or --clean to start again"
                                 : "choose other weights";
  }
};

/// A stretch of a run with one size of image.
struct Phase {
  int64_t first_step = 0;
  Preprocessing training, evaluation;
};

/// What ends a run before its length.
struct StopRules {
  int64_t last_step = 0;            ///< the length, or --max_train_steps
  int patience = 0;                 ///< evaluations without a better score; 0 means any number
  std::optional<double> threshold;  ///< a headline score that is good enough
  bool lower_is_better = false;     ///< of that score
};

struct SaveRules {
  int64_t every_steps = 0;  ///< 0 means never
  double every_seconds = 0;
  int keep = 0;  ///< 0 means all
  int keep_at_end = 0;
  bool in_background = false;
};

/// Everything that a run has settled before it touches a device or a file. See `resolve`.
struct Plan : Optimization {
  std::string recipe;
  uint64_t seed = 0;
  bool allow_changes = false;
  /// What each checkpoint says, apart from its step and progress; its input is the last phase's.
  CheckpointInfo info;

  Dataset dataset;  ///< with labels that index `info.classes`
  /// At --image_size, from which the phases' follow.
  Preprocessing preprocessing;
  std::vector<Phase> phases;
  TrainingOrder order;
  int loader_threads = 0;

  ArchitecturePtr architecture;
  Network network;
  const Task* task = nullptr;
  LossOptions loss;
  /// For each class; empty if all count alike.
  std::vector<float> class_weights;
  /// The user's parts.
  Model custom;
  /// The pretrained classifier is for other classes, and is not loaded.
  bool new_classifier = false;
  /// It is then fitted alone, before the first step.
  bool fits_classifier_first = false;
  /// Step 0 is scored, and a run that ends below that score leaves its best step as the model.
  bool falls_back = false;
  /// Which step is the best, and whether the run leaves that one in any case.
  const Criterion* criterion = nullptr;
  bool ends_with_best = false;
  /// The last step is scored with test-time augmentation.
  bool ends_with_views = false;
  /// The test split is scored at the end, beside the validation split's result.
  bool ends_with_test = false;

  int64_t micro_batch_size = 1;
  int64_t eval_batch_size = 1;  ///< on each replica
  bool evaluates = false;
  StopRules stopping;
  SaveRules saving;
  int64_t steps_between_summaries = 1;
  int most_steps_in_flight = 1;

  /// For the user: what was chosen for them, and what will have no effect.
  std::vector<std::string> notes;

  Network network_for(const Preprocessing& images) const;
  /// This rank's loader, for batches of `batch_size` on each rank.
  LoaderOptions loading(const Preprocessing& images, int64_t batch_size, const Group& group) const;
  /// `batch`, of examples of `split`, with its targets.
  StepBatch with_targets(const Batch& batch, const DataSplit& split) const;
};

/// Keys of `CheckpointInfo::progress`. The first holds `Plan::preprocessing`, where the checkpoint's own
/// differs. The second is present if a built-in network was trained with a loss of the user's, and holds
/// `Model::name`.
inline constexpr const char* kBasePreprocessingKey = "base_preprocessing";
inline constexpr const char* kCustomLossKey = "custom_loss";

}  // namespace resnet
