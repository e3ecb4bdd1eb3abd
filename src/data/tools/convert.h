#pragma once

#include <optional>
#include <string>

#include "cluster/group.h"
#include "data/dataset.h"
#include "io/progress.h"
#include "resnet/convert.h"

namespace resnet {

struct ConvertOptions {
  std::string output_dir;
  /// Written in place of shards, if it names an instance.
  BigtableOptions bigtable;
  /// Images with a longer side are shrunk to it.
  std::optional<int> max_side;
  /// Without a range, one is inferred.
  PixelRules pixel_rules;
  /// By default, one for each 1,024 images.
  std::optional<int> train_shards, validation_shards;
  int threads = 0;  ///< 0 means one for each core
};

/// Writes the data as shuffled TFRecord shards of ImageNet's schema, labelled from 1, and labels.txt.
/// Called again with the same data and options, it keeps the shards that are finished. It overwrites nothing
/// else. Unusable images are named and skipped. `progress` is in this rank's images.
/// Collective: the ranks share the work.
ConvertCounts convert_data(const DataOptions& data, ConvertOptions options, const Progress& progress,
                           Group& group);

/// The range and the bands by which `convert_data` made 8-bit pixels, if it wrote this data and had any.
PixelRules pixel_rules_of_conversion(const DataOptions& options, const Dataset& data);

}  // namespace resnet
