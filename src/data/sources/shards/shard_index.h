#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "data/sources/contents.h"
#include "formats/image_record.h"
#include "io/piece_cache.h"

namespace resnet {

/// One TFRecord file, or rows of a table made into one. A damaged stretch counts as one record, so that it is
/// reported and the rest is still used.
struct Shard {
  std::string path;
  uint64_t version = 0;  ///< changes with the content
  bool remote = false;
  /// Gives the uncompressed bytes. Called for each read, since a process may hold fewer files than there are
  /// shards.
  std::function<std::shared_ptr<const FileReader>()> open;
  /// Of each record, and last of the file's end.
  std::vector<int64_t> offsets;

  int64_t records() const { return std::ssize(offsets) - 1; }
};

/// Remote files are read through `cache`.
std::vector<Shard> shards_of_files(const std::vector<std::string>& paths,
                                   const std::shared_ptr<PieceCache>& cache);

/// What some records have in common.
struct RecordSummary {
  /// What the records call each label; empty where they give no name or disagree.
  std::map<int32_t, std::string> names;
  ShapeTally shapes;
  Provenance provenance;  ///< for its sample

  void add_name(int32_t label, const std::string& name);
  void add(const RecordSummary& other);
};

/// Where a split's records lie, and their labels: 12 bytes a record.
struct ShardIndex {
  static constexpr int32_t kNoLabel = INT32_MIN;

  std::vector<Shard> shards;
  std::vector<int32_t> labels;    ///< as stored, over all shards
  std::vector<uint64_t> digests;  ///< of each shard's images
  RecordSummary summary;
};

/// Reads the shards through, unless the cache or the options' `index_dir` knows them as they now are.
ShardIndex index_shards(std::vector<Shard> shards, const DataOptions& options);

/// The data that two splits' shards hold. `train` is called only if needed, and `folder` is looked in for
/// labels.txt.
Contents read_shards(const DataRequest& request, const std::string& folder,
                     const std::function<std::vector<Shard>()>& train, std::vector<Shard> validation);

/// The record that takes up this stretch of a file. Throws BadImage unless it has an image and a label.
ImageRecord read_image_record(const FileReader& file, int64_t begin, int64_t end);

}  // namespace resnet
