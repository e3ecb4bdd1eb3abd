#include <algorithm>
#include <set>

#include "core/error.h"
#include "data/sources/layout.h"
#include "data/sources/readers.h"
#include "data/sources/shards/shard_index.h"
#include "io/text.h"

namespace resnet {
namespace {

/// Lists, checksums and indexes often lie beside shards, under names like theirs.
bool could_be_shard(const std::string& path) {
  constexpr std::string_view kOthers[] = {"csv", "tsv", "txt",    "json", "md",  "idx", "index",
                                          "crc", "md5", "sha256", "zip",  "tar", "log"};
  return std::ranges::count(kOthers, extension_of(path)) == 0 && !has_image_extension(path) &&
         !is_clutter(base_name(path)) && is_file(path);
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
  std::vector<std::string> paths = match_paths(is_folder(pattern) ? join_path(pattern, "*") : pattern);
  std::erase_if(paths, [](const std::string& path) { return !could_be_shard(path); });
  if (paths.empty()) fail("{}: matches no TFRecord file; check --{}", pattern, flag);
  return paths;
}

/// The parts of a path like data/train-00007-of-01024.
struct ShardName {
  std::string prefix;  ///< data/train-
  int64_t number = 0;
  int64_t total = 0;
};

std::optional<ShardName> parse_shard_name(const std::string& path) {
  constexpr std::string_view kDigits = "0123456789";
  constexpr std::string_view kOf = "-of-";
  const std::string name = base_name(path);
  const size_t of = name.rfind(kOf);
  if (of == std::string::npos) return std::nullopt;
  const std::string before = name.substr(0, of);
  const std::string after = name.substr(of + kOf.size());
  const std::string stem = before.substr(0, before.find_last_not_of(kDigits) + 1);
  const std::optional<int64_t> number = parse_integer(before.substr(stem.size()));
  const std::optional<int64_t> total = parse_integer(after.substr(0, after.find_first_not_of(kDigits)));
  if (!number || !total) return std::nullopt;
  return ShardName{join_path(parent_path(path), stem), *number, *total};
}

/// Of files named like train-00007-of-01024, all must be there, and each once.
void require_complete_sets(const std::vector<std::string>& paths) {
  struct ShardSet {
    int64_t expected = 0;
    std::set<int64_t> present;
  };
  std::map<std::string, ShardSet> sets;
  for (const std::string& path : paths) {
    const std::optional<ShardName> name = parse_shard_name(path);
    if (!name) continue;
    ShardSet& set = sets.try_emplace(name->prefix, ShardSet{.expected = name->total}).first->second;
    if (set.expected != name->total || set.present.contains(name->number))
      fail(
          "{}: belongs to a second set of shards under the same name, so images would count twice; move one "
          "set away",
          path);
    set.present.insert(name->number);
  }
  for (const auto& [prefix, set] : sets) {
    const auto& [expected, present] = set;
    if (std::ssize(present) >= expected) continue;
    const bool counts_from_one = present.contains(expected);
    int64_t missing = counts_from_one ? 1 : 0;
    while (present.contains(missing)) ++missing;
    fail(
        "{}*: the set is incomplete, with {} of its {} shards, and the first missing is {:05}; copy the rest "
        "or convert again",
        prefix, present.size(), expected, missing);
  }
}

}  // namespace

std::optional<Contents> open_shards(const DataRequest& request) {
  const DataOptions& options = request.options;
  if (!options.data_dir.empty())
    require_finished_conversion(options.data_dir, conversion_state(options.data_dir));
  const auto find = [&](const std::string& pattern, std::string_view flag,
                        std::span<const std::string_view> split) {
    std::vector<std::string> paths =
        pattern.empty() ? shards_in(options.data_dir, split) : shards_matching(pattern, flag);
    if (!paths.empty())
      require_finished_conversion(parent_path(paths[0]), conversion_state(parent_path(paths[0])));
    return paths;
  };
  const std::vector<std::string> train = find(options.train_data_path, "train_data_path", kTrainNames);
  const std::vector<std::string> validation =
      find(options.eval_data_path, "eval_data_path", kValidationNames);
  if (train.empty() && validation.empty()) return std::nullopt;
  if (!request.for_evaluation()) require_complete_sets(train);
  require_complete_sets(validation);
  if (request.for_evaluation() && validation.empty())
    fail("{}: has no validation-* shards beside it; name the shards to score with --eval_data_path",
         train[0]);
  const auto cache = std::make_shared<PieceCache>(options.cache_bytes());
  return read_shards(
      request, parent_path(train.empty() ? validation[0] : train[0]),
      [&] { return shards_of_files(train, cache); }, shards_of_files(validation, cache));
}

}  // namespace resnet
