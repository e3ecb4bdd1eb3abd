#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "data/sources/inventory.h"
#include "resnet/split.h"

/// What the names of shards tell, whatever their format.
namespace resnet {

struct ShardPaths {
  std::vector<std::string> train, validation, test;
  /// Those that belong to no split, or to one that was given otherwise.
  std::vector<std::string> unused;
  bool validates_on_test = false;

  bool empty() const { return train.empty() && validation.empty() && test.empty(); }
  /// Where there is no validation split, makes the test split serve as one.
  void validate_on_test_if_need_be();
  /// Takes those that a pattern has chosen for training or validation out of `test` and `unused`.
  void forget_those_in_use();
  /// Such as "train from 12 files, validation from 2".
  std::string describe() const;
  /// Counts the unused ones aloud.
  void note_unused(const std::string& folder) const;
};

/// The split of a TFRecord shard that is named like train-00007-of-01024 or val.tfrecord.
std::optional<Split> split_that_begins(std::string_view name);

using ShardFilter = FunctionRef<bool(const std::string& path)>;

/// The files in `folder`, and in its subfolders that are named for a split, which pass for shards.
std::vector<std::string> list_shards(const Folder& folder, ShardFilter is_shard);

/// Sorts what `list_shards` found by the split that each one's folder or name stands for. If none does, all
/// are for training. Throws Error if several sets of shards could be the training or the validation split.
ShardPaths sort_into_splits(const std::string& folder, const std::vector<std::string>& paths);

/// The files that match a shell pattern or lie in a folder. A range such as {000..127} names files that must
/// all exist.
std::vector<std::string> expand_shard_pattern(const std::string& pattern);

/// Of files named like train-00007-of-01024, all must be there, and each once.
void require_complete_sets(const std::vector<std::string>& paths);

}  // namespace resnet
