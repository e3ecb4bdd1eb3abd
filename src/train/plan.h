#pragma once

#include "checkpoint/checkpoint.h"
#include "data/dataset.h"
#include "data/loader/loader.h"
#include "train/optimization.h"

namespace resnet {

/// The examples, and how they reach the model.
struct TrainInput {
  Dataset dataset;
  std::optional<int> image_size;
  ResizeMode resize_mode = ResizeMode::Crop;
  bool random_flip = true;
  int loader_threads = 0;
  double max_bad_fraction = 0.01;
  int64_t cache_bytes = 0;  ///< for remote data
};

/// What a run starts from.
struct Origin {
  enum class Kind { Scratch, Pretrained, Resumed };
  Kind kind = Kind::Scratch;
  Checkpoint checkpoint;
  /// A resumed run builds its preprocessing anew, since a setting that shapes it has changed.
  bool input_changed = false;
};

/// A stretch of a run with one size of image.
struct Phase {
  int64_t first_step = 0;
  Preprocessing training, evaluation;
};

/// Everything that a run has settled before it touches a device or a file.
struct Plan : Optimization {
  TrainSettings settings;  ///< resolved
  TrainInput input;        ///< with labels that index `info.classes`
  /// What each checkpoint says, apart from its step and progress; its input is the last phase's.
  /// The caller adds the settings as text.
  CheckpointInfo info;
  /// At --image_size, from which the phases' follow.
  Preprocessing preprocessing;
  Network network;
  std::vector<Phase> phases;
  TrainingOrder order;
  /// The user's, or null for a ResNet.
  const Model* custom = nullptr;
  int64_t micro_batch_size = 1;
  int64_t eval_batch_size = 1;  ///< on each replica
  /// For each class; empty if all count alike.
  std::vector<float> class_weights;
  /// The pretrained classifier is for other classes, and is not loaded.
  bool new_classifier = false;

  Network network_for(const Preprocessing& images) const;
  /// This rank's loader, for batches of `batch_size` on each rank.
  LoaderOptions loading(const Preprocessing& images, int64_t batch_size, const Group& group) const;
};

/// `custom` is a user's model, or null for a ResNet. Of `backend`, only its kind and its replicas count.
/// Throws if the settings contradict each other, the data or the origin.
Plan make_plan(TrainSettings settings, TrainInput input, const Origin& origin, const Model* custom,
               const Backend& backend);

/// The key of `CheckpointInfo::progress` that holds `Plan::preprocessing`, where the checkpoint's own
/// differs.
inline constexpr const char* kBasePreprocessingKey = "base_preprocessing";

/// How many examples each replica takes at once by default: a function of the network and the kind of device.
int64_t comfortable_batch_size(const Graph& inference, const Backend& backend);

}  // namespace resnet
