#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

#include "data/sources/contents.h"
#include "data/sources/shards/tfds.h"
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

/// The file `path`, whose uncompressed bytes are in the file `plain`.
Shard shard_of_file(const std::string& path, const std::string& plain,
                    const std::shared_ptr<PieceCache>& cache);

/// Remote files are read through `cache`.
std::vector<Shard> shards_of_files(const std::vector<std::string>& paths,
                                   const std::shared_ptr<PieceCache>& cache);

/// What some records have in common.
struct RecordSummary {
  /// What the records call each label; empty where they give no name or disagree.
  std::map<int32_t, std::string> names;
  ShapeTally shapes;
  bool has_other_names = false;  ///< some have TFDS's features in place of ImageNet's

  void add_name(int32_t label, const std::string& name);
  void add(const RecordSummary& other);
};

/// Where a split's records lie, their labels and their keys: 20 bytes a record.
struct ShardIndex {
  static constexpr int32_t kNoLabel = INT32_MIN;
  /// Stands for the next of `label_lists`.
  static constexpr int32_t kListed = INT32_MIN + 1;
  /// TFDS's label for an image that has none.
  static constexpr int32_t kUnlabelled = -1;

  std::vector<Shard> shards;
  std::vector<int32_t> labels;    ///< as stored, over all shards
  std::vector<uint64_t> keys;     ///< of each record's image, or 0
  std::vector<uint64_t> digests;  ///< of each shard's images
  RecordSummary summary;
  /// Of the records that may have any number of labels, in order.
  std::vector<std::vector<int32_t>> label_lists;
};

/// What `scan` packs about the shards. It is called only if neither the cache nor the options' `index_dir`
/// knows them as they now are. `layout` tells one kind of index from another.
std::string cached_index(std::string_view layout, const std::vector<Shard>& shards,
                         const DataOptions& options, FunctionRef<std::string()> scan);

/// Reads the shards through, unless their index is cached.
ShardIndex index_shards(std::vector<Shard> shards, const DataOptions& options,
                        const FeatureNames& other_names);

/// The shards of each split. The functions are called only if their split is needed.
struct ShardSplits {
  std::string kind;
  std::string description;  ///< of the splits, for people
  std::string origin;       ///< which is looked in for labels.txt
  std::function<std::vector<Shard>()> train;
  std::vector<Shard> validation;
  std::function<std::vector<Shard>()> test;
  bool validates_on_test = false;
  /// Without it, only ImageNet's schema is read.
  std::optional<TfdsMetadata> tfds;
};
/// The data that they hold.
Contents read_shards(const DataRequest& request, ShardSplits splits);

/// The record that takes up this stretch of a file. Throws BadImage unless it has an image, and in ImageNet's
/// schema a label.
ImageRecord read_image_record(const FileReader& file, int64_t begin, int64_t end,
                              const FeatureNames& other_names);

}  // namespace resnet
