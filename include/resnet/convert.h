#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "resnet/config.h"
#include "resnet/observer.h"

/// What `resnet convert` does, as a function in the manner of train.h.
namespace resnet {

/// Name one of `output_dir` and `bigtable_instance`: here a table is where the examples go.
struct ConvertConfig : DataConfig {
  std::optional<std::string> output_dir;
  std::optional<int> max_side;                         ///< images with a longer side are shrunk to it
  std::optional<int> train_shards, validation_shards;  ///< by default, one for each 1,024 images
  Model custom;                                        ///< only its `input` counts
};

/// How many images the output holds.
struct ConvertCounts {
  int64_t train = 0;
  int64_t validation = 0;
  int64_t test = 0;
  int64_t skipped = 0;  ///< further ones, which could not be decoded
};

/// Writes the data as shuffled TFRecord shards with a labels.txt, or as rows of a table. It overwrites
/// nothing. If it is asked to stop, it finishes the shard in hand and throws Stopped; the same call goes on
/// from there.
ConvertCounts convert(const ConvertConfig& config, const Controls& controls = {});

}  // namespace resnet
