#include <algorithm>
#include <set>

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
  constexpr std::string_view kOthers[] = {"csv", "tsv", "txt",    "json", "md",  "idx", "index",
                                          "crc", "md5", "sha256", "zip",  "tar", "log"};
  return std::ranges::count(kOthers, extension_of(path)) == 0 && !has_image_extension(path) &&
         !has_archive_extension(path) && !has_other_format(path) && !is_clutter(base_name(path)) &&
         is_file(path);
}

bool is_shard_name(std::string_view name, std::string_view split) {
  const std::string lower = lower_ascii(name);
  if (!lower.starts_with(split)) return false;
  const std::string_view rest = std::string_view(lower).substr(split.size());
  const bool has_tfrecord_extension = rest.find(".tfrec") != std::string_view::npos;
  return rest.starts_with('-') ||
         (has_tfrecord_extension && (rest.starts_with('.') || rest.starts_with('_')));
}

std::vector<std::string> shards_in(const std::string& folder, std::span<const std::string_view> split_names) {
  std::vector<std::string> paths;
  if (!is_folder(folder)) return paths;
  const std::vector<std::string> names = list_folder(folder);
  for (const std::string_view split : split_names) {
    for (const std::string& name : names) {
      if (is_shard_name(name, split) && could_be_shard(join_path(folder, name)))
        paths.push_back(join_path(folder, name));
    }
    if (!paths.empty()) break;
  }
  return paths;
}

std::vector<std::string> shards_matching(const std::string& pattern, std::string_view flag) {
  const std::vector<std::string> matches = expand_shard_pattern(pattern);
  std::vector<std::string> paths = matches;
  std::erase_if(paths, [](const std::string& path) { return !could_be_shard(path); });
  if (!paths.empty()) return paths;
  for (const std::string& path : matches) refuse_other_format(path);
  fail("{}: matches no TFRecord file; check --{}", pattern, flag);
}

bool has_tfrecord_extension(const std::string& path) {
  return lower_ascii(base_name(path)).find(".tfrec") != std::string::npos && could_be_shard(path);
}

/// Those named train-*, validation-* and so on.
ShardPaths shards_by_plain_names(const std::string& folder) {
  constexpr std::string_view kTrainNames[] = {"train"};
  // The first that is present is used.
  constexpr std::string_view kValidationNames[] = {"validation", "val", "valid", "eval", "test"};
  constexpr std::string_view kTestNames[] = {"test"};
  ShardPaths paths = {.train = shards_in(folder, kTrainNames),
                      .validation = shards_in(folder, kValidationNames),
                      .test = shards_in(folder, kTestNames)};
  if (paths.validation == paths.test) paths.validation.clear();
  return paths;
}

/// Fills the splits that `paths` lacks from shards with other names, such as TFDS's.
void add_shards_by_other_names(const std::string& folder, ShardPaths& paths) {
  std::set<std::string> known;
  for (const auto* split : {&paths.train, &paths.validation, &paths.test})
    known.insert(split->begin(), split->end());
  const std::vector<std::string> others = list_shards(folder, [&](const std::string& path) {
    const std::string name = base_name(path);
    const bool is_numbered = name.find("-of-") != std::string::npos && extension_of(name).empty();
    return !known.contains(path) && (has_tfrecord_extension(path) || (is_numbered && split_in_name(name)));
  });
  if (others.empty() || (paths.empty() && holds_image_files(folder))) return;
  const ShardPaths found = sort_into_splits(folder, others);
  paths.unused = found.unused;
  for (const auto split : {&ShardPaths::train, &ShardPaths::validation, &ShardPaths::test}) {
    std::vector<std::string>& to = (paths.*split).empty() ? paths.*split : paths.unused;
    to.insert(to.end(), (found.*split).begin(), (found.*split).end());
  }
}

ShardPaths find_shards(const DataOptions& options) {
  const std::string train_pattern = options.config.train_data_path.value_or("");
  const std::string eval_pattern = options.config.eval_data_path.value_or("");
  ShardPaths paths = shards_by_plain_names(options.data_dir);
  const bool both_are_named = !train_pattern.empty() && !eval_pattern.empty();
  if (!both_are_named) add_shards_by_other_names(options.data_dir, paths);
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
  const ShardPaths paths = find_shards(options);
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
