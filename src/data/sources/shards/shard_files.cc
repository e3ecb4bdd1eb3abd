#include <algorithm>

#include "core/error.h"
#include "data/sources/layout.h"
#include "data/sources/other_formats.h"
#include "data/sources/readers.h"
#include "data/sources/shards/shard_index.h"
#include "data/sources/shards/shard_names.h"
#include "formats/archive.h"
#include "io/text.h"

namespace resnet {
namespace {

/// Lists, checksums and indexes often lie beside shards, under names like theirs.
bool could_be_shard(const std::string& path) {
  return !is_among(extension_of(path), "csv tsv txt json md idx index crc md5 sha256 zip tar log") &&
         !has_image_extension(path) && !has_archive_extension(path) && !has_other_format(path) &&
         !is_clutter(base_name(path)) && is_file(path);
}

std::vector<std::string> shards_matching(const std::string& pattern, std::string_view flag) {
  const std::vector<std::string> matches = expand_shard_pattern(pattern);
  std::vector<std::string> paths = matches;
  std::erase_if(paths, [](const std::string& path) { return !could_be_shard(path); });
  if (!paths.empty()) return paths;
  for (const std::string& path : matches) refuse_other_format(path);
  fail("{}: matches no TFRecord file; check --{}", pattern, flag);
}

/// Among image files, only shards that are plainly named win.
ShardPaths shards_in(const Folder& folder) {
  bool has_plain_name = false;
  const std::vector<std::string> paths = list_shards(folder, [&](const std::string& path) {
    const std::string name = lower_ascii(base_name(path));
    const bool is_plain = split_that_begins(name) && path == folder.below(base_name(path));
    const bool is_numbered =
        name.find("-of-") != std::string::npos && extension_of(name).empty() && split_in_name(name);
    const bool is_shard =
        (is_plain || is_numbered || name.find(".tfrec") != std::string::npos) && could_be_shard(path);
    has_plain_name |= is_shard && is_plain;
    return is_shard;
  });
  if (paths.empty() || (!has_plain_name && holds_image_files(folder))) return {};
  return sort_into_splits(folder.path, paths);
}

ShardPaths find_shards(const DataRequest& request) {
  const std::string train_pattern = request.options.config.train_data_path.value_or("");
  const std::string eval_pattern = request.options.config.eval_data_path.value_or("");
  ShardPaths paths =
      train_pattern.empty() || eval_pattern.empty() ? shards_in(request.folder()) : ShardPaths();
  if (!train_pattern.empty()) paths.train = shards_matching(train_pattern, "train_data_path");
  if (!eval_pattern.empty()) paths.validation = shards_matching(eval_pattern, "eval_data_path");
  paths.validate_on_test_if_need_be();
  paths.forget_those_in_use();
  return paths;
}

void require_finished_conversion_of(const std::string& folder) {
  require_finished_conversion(folder, conversion_state(folder));
}

}  // namespace

std::optional<Contents> open_shards(const DataRequest& request) {
  const DataOptions& options = request.options;
  if (!options.data_dir.empty()) require_finished_conversion_of(options.data_dir);
  const ShardPaths paths = find_shards(request);
  if (paths.empty()) return std::nullopt;
  for (const auto* split : {&paths.train, &paths.validation}) {
    if (!split->empty()) require_finished_conversion_of(parent_path(split->front()));
  }
  if (!request.for_evaluation()) require_complete_sets(paths.train);
  require_complete_sets(paths.validation);

  const std::string first = paths.train.empty() ? paths.validation[0] : paths.train[0];
  const std::string folder = parent_path(first);
  paths.note_unused(folder);
  const auto cache = std::make_shared<PieceCache>(options.cache_bytes());
  const auto test_shards = [&] {
    require_complete_sets(paths.test);
    return shards_of_files(paths.test, cache);
  };
  return read_shards(request, {.kind = "TFRecord shards",
                               .description = paths.describe(),
                               .origin = folder,
                               .train = [&] { return shards_of_files(paths.train, cache); },
                               .validation = shards_of_files(paths.validation, cache),
                               .test = test_shards,
                               .validates_on_test = paths.validates_on_test,
                               .tfds = read_tfds_metadata(first)});
}

}  // namespace resnet
