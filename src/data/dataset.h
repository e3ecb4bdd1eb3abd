#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/split.h"
#include "resnet/data_config.h"
#include "resnet/input.h"

namespace resnet {

/// Rows of a Bigtable table, each a tf.Example. Without an instance, there is none.
struct BigtableOptions {
  std::string project, instance;
  std::string table = "imagenet";
  std::string train_prefix = "train_", eval_prefix = "validation_";
  std::string column_family = "tfexample", column_qualifier = "example";

  /// The training prefix with "test" for "train". Empty if there is no such prefix apart from the other two.
  std::string test_prefix() const;
};

/// An empty text is no more given than an absent one.
inline bool is_given(const std::optional<std::string>& setting) { return setting && !setting->empty(); }

/// What the readers are told: the user's settings, and what is worked out from them, the task and the run.
struct DataOptions {
  DataConfig config;

  /// Where to look: --data_dir, or the folder that it was unpacked to, or one that it wraps.
  std::string data_dir;
  /// What the task needs of each image.
  TargetKind target_kind = TargetKind::Class;
  /// The model's input. It also sizes synthetic data.
  std::optional<int> image_size;
  std::optional<PixelRange> pixel_range;
  Bands bands;
  BigtableOptions bigtable;
  /// The most local disk that pieces of remote shards and tables may take.
  double cache_gib = 32;
  /// A run's folder, where the index of remote data is looked for, and with `writes_index` kept.
  std::string index_dir;
  bool writes_index = false;
  /// A program's own source, in place of all others.
  InputFunction input;

  bool reads_class_sets() const { return target_kind == TargetKind::ClassSet; }
  bool reads_numbers() const { return target_kind == TargetKind::Numbers; }
  bool reads_conditions() const { return target_kind == TargetKind::Condition; }
  int64_t cache_bytes() const { return static_cast<int64_t>(cache_gib * (1 << 30)); }
  /// True if the data may be shards or a table that must come over the network.
  bool is_remote() const;
};

struct Dataset {
  /// For people, such as "CIFAR-10" or "class folders".
  std::string kind;
  DataSplit train;
  DataSplit validation;
  /// Distinct, and in UTF-8. Classes that the data does not name are "0", "1" and so on.
  std::vector<std::string> class_names;
  /// The shape of every image, if they have one.
  std::optional<ImageShape> image_shape;
  bool synthetic = false;
  /// Of the training split and the class names: a resumed run must find it unchanged.
  std::string fingerprint;
  /// What was worked out about the data, as JSON text. Keep it in the checkpoint for `open_evaluation_data`.
  std::string record;
  /// Neither trained on, nor used to choose a checkpoint. It adds no class, and has no say in `image_shape`.
  DataSplit test;
  /// How many images were found without a label, and are in no split.
  int64_t unlabelled = 0;
  /// What a run's result is of: the test split, if the validation split was held out in order to spare that.
  Split result_split = Split::Validation;
  /// CIFAR or IDX, whose published scores come from random weights and the whole training split.
  bool is_benchmark = false;

  const DataSplit& operator[](Split split) const {
    if (split == Split::Train) return train;
    return split == Split::Validation ? validation : test;
  }
};

/// The `Dataset::record` of the checkpoint that a run starts from. Empty for new weights.
struct StartingRecord {
  std::string text;
  /// Whether it is the run's own, rather than that of pretrained weights.
  bool is_resumed = false;
  /// The `Dataset::fingerprint` that a resumed run had, if known.
  std::string fingerprint;
};

/// When a new run takes its validation images out of the training split, though the data offers others: a
/// test split with no validation split beside it, or nothing but copies of training images.
enum class HoldOut { OnRequest, UnlessBenchmark, Always };

/// Recognises and opens the data, with a notice for each choice made and for what was passed over.
/// Throws as `require_trainable` does. The validation split may be empty. Neither it
/// nor the test split has an image that is trained on.
Dataset open_training_data(const DataOptions& options, const StartingRecord& start = {},
                           HoldOut hold_out = HoldOut::OnRequest);

struct Contents;
/// Throws unless there are training examples: of at least two classes, or some good ones, as the task needs.
void require_trainable(const Contents& contents);

/// Null under --nouse_cache.
std::shared_ptr<PixelCache> make_pixel_cache(const DataOptions& options);

/// `split`, whose labels index `from`, with labels that index `to`. Classes match by name; by position only
/// where one side has no names. Throws Error if a class that has examples is not in `to`.
DataSplit relabel(DataSplit split, const std::vector<std::string>& from, const std::vector<std::string>& to);

/// The input of a new model: `image_size` if given, else the data's shape if that is uniform and at most
/// 224, else 224. It has one channel if the data is uniform and grey.
ImageShape model_input_shape(const Dataset& dataset, std::optional<int> image_size);

/// The image files among `paths` and below those that are folders, by the rules for class folders.
/// A path that is no folder is kept whatever it is, for the caller to report. `ignored` is --ignore.
std::vector<std::string> find_images(const std::vector<std::string>& paths, std::string_view ignored = {});

}  // namespace resnet
