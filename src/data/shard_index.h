#pragma once

#include <map>
#include <string>
#include <vector>

#include "data/contents.h"
#include "formats/image_record.h"

namespace resnet {

/// One TFRecord file. A damaged stretch counts as one record, so that it is reported and the rest is still
/// used.
struct Shard {
  std::string path;
  std::string plain_path;  ///< of the unpacked copy, if the file is compressed
  /// Of each record, and last of the file's end.
  std::vector<int64_t> offsets;
};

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

/// Reads the files through, unless the cache knows them as they now are.
ShardIndex index_shards(const std::vector<std::string>& paths);

class FileReader;
/// The record that takes up this stretch of a file. Throws BadImage unless it has an image and a label.
ImageRecord read_image_record(const FileReader& file, int64_t begin, int64_t end);

}  // namespace resnet
