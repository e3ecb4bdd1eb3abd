#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "data/dataset.h"

/// The images that it is fair to score a trained model on.
namespace resnet {

struct ScoredModel {
  std::vector<std::string> class_names;
  /// That of the data that it was trained on, or empty. It tells whether an unsplit folder is new, and so
  /// scored in full, or the training folder, of which only the hold-out counts.
  std::string record;
  /// Whether the options name the very places that its run did.
  bool is_on_own_data = false;
  /// Its run's `Dataset::fingerprint`, and the `unordered_fingerprint` of the validation split. Empty if
  /// unknown.
  std::string training_fingerprint, validation_fingerprint;
  /// The `unordered_fingerprint` of each split that helped to choose it or its calibration.
  std::set<std::string> deciding_splits;
  /// Its classes are those of --classes, so it is easier to rename them than the data's.
  bool is_from_names = false;
};

/// The examples to score a model on, never none, labelled by their place in its classes. No `split` means the
/// one that a run's result is of. Only the training split has images that the model was trained on.
DataSplit open_evaluation_data(const DataOptions& options, const ScoredModel& model,
                               std::optional<Split> split);

/// The same for the test split, but empty if the data has none with such images.
DataSplit open_any_test_data(const DataOptions& options, const ScoredModel& model);

}  // namespace resnet
