#pragma once

#include <optional>
#include <string>
#include <vector>

namespace resnet {

/// Where the data is, and how to read it. The fields are flags, as `resnet/config.h` describes.
struct DataConfig {
  std::optional<std::string> data_dir;
  std::optional<std::string> train_csv, validation_csv, test_csv;
  std::optional<std::string> path_column, label_column, split_column;  ///< a heading, or a number from 1
  std::optional<std::string> image_dir;                                ///< where a list's images are
  std::optional<std::string> train_data_path, eval_data_path;          ///< patterns of TFRecord shards
  std::optional<std::string> task;        ///< "multiclass", "multilabel", "regression" or "anomaly"
  std::optional<std::string> good_class;  ///< names, between commas
  std::optional<std::string> label_separator;
  std::optional<std::string> group_column;
  std::optional<std::string> label_pattern;  ///< a regular expression for a file's name
  std::optional<int> class_level;
  std::optional<std::string> ignore;  ///< paths or shell patterns, between commas
  std::optional<bool> keep_pairs;
  std::optional<std::string> labels_file;
  std::optional<int> label_offset;
  std::optional<double> validation_fraction;
  std::optional<int> num_label_classes;
  std::optional<bool> use_synthetic_data;
  std::optional<std::vector<double>> pixel_range;  ///< {white} or {black, white}
  std::optional<std::vector<int>> bands;           ///< one or three, from 1

  std::optional<int> loader_threads;
  std::optional<bool> use_cache;
  std::optional<std::string> cache_dir;
  std::optional<double> cache_gib;

  std::optional<std::string> bigtable_project, bigtable_instance, bigtable_table;
  std::optional<std::string> bigtable_train_prefix, bigtable_eval_prefix;
  std::optional<std::string> bigtable_column_family, bigtable_column_qualifier;
};

}  // namespace resnet
