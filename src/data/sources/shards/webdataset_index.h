#pragma once

#include <string>
#include <vector>

#include "data/sources/shards/shard_index.h"

/// WebDataset's shards are tar files in which the files of a sample share a name: 17.jpg and 17.cls.
namespace resnet {

/// Where a sample's label is. If it has several, the earliest of these is used.
enum class LabelPlace : int32_t { Cls, Json, Text, None };

struct TarSample {
  int64_t offset = 0;  ///< of its image, in the uncompressed shard
  int64_t bytes = 0;
  uint64_t key = 0;
  int32_t label = -1;  ///< an index into the shard's `labels`, or -1 if it has none
  LabelPlace label_place = LabelPlace::None;
};

struct TarIndex {
  int64_t file_bytes = 0;
  std::vector<TarSample> samples;
  /// Distinct. Numbers have one spelling.
  std::vector<std::string> labels;
  ShapeTally shapes;
  /// Files that are neither a sample's image nor beside one.
  int64_t passed_over = 0;
};

/// Whether a tar file's first entries are samples, and not class folders or the like.
bool is_webdataset_shard(const std::string& path);

/// Reads an uncompressed shard through. Throws Error if it is damaged or cut short.
TarIndex scan_tar(const FileReader& file);

/// One for each shard, from the cache if that knows them.
std::vector<TarIndex> index_tars(const std::vector<Shard>& shards, const DataOptions& options);

}  // namespace resnet
