#pragma once

#include <optional>
#include <string>

#include "formats/image_record.h"

namespace resnet {

/// What TensorFlow Datasets writes beside its records. Their labels count from 0.
struct TfdsMetadata {
  /// Whether the names and the files show that TFDS wrote them.
  bool found = false;
  /// Where features.json does not say, the names that TFDS and Kaggle use.
  FeatureNames features = {"image", {"label", "class", "target"}};
  std::optional<int64_t> classes;
  std::string labels_path;  ///< of the class names, if there are any
};

/// From the files beside `shard`. Throws Error if features.json is damaged, or leaves the label open.
TfdsMetadata read_tfds_metadata(const std::string& shard);

}  // namespace resnet
