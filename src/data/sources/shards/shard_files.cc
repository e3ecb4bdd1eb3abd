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
  const bool says_so = rest.find(".tfrec") != std::string_view::npos;
  return rest.starts_with('-') || (says_so && (rest.starts_with('.') || rest.starts_with('_')));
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

/// Of files named like train-00007-of-01024, all must be there, and each once.
void require_complete_sets(const std::vector<std::string>& paths) {
  constexpr std::string_view kDigits = "0123456789";
  std::map<std::string, std::pair<int64_t, std::set<int64_t>>> sets;
  for (const std::string& path : paths) {
    const std::string name = base_name(path);
    const size_t of = name.rfind("-of-");
    if (of == std::string::npos || of == 0) continue;
    const size_t first_digit = name.find_last_not_of(kDigits, of - 1) + 1;
    const auto number = parse_integer(name.substr(first_digit, of - first_digit));
    const auto total = parse_integer(name.substr(of + 4, name.find_first_not_of(kDigits, of + 4) - of - 4));
    if (!number || !total) continue;
    auto& [expected, present] = sets.try_emplace(join_path(parent_path(path), name.substr(0, first_digit)),
                                                 *total, std::set<int64_t>{})
                                    .first->second;
    if (expected != *total || !present.insert(*number).second)
      fail(
          "{}: belongs to a second set of shards under the same name, so images would count twice; move one "
          "set away",
          path);
  }
  for (const auto& [prefix, set] : sets) {
    const auto& [expected, present] = set;
    if (std::ssize(present) >= expected) continue;
    int64_t missing = present.contains(expected) ? 1 : 0;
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
  const std::span<const std::string_view> names = kSplitNames;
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
  const std::vector<std::string> train = find(options.train_data_path, "train_data_path", names.first(1));
  const std::vector<std::string> validation =
      find(options.eval_data_path, "eval_data_path", names.subspan(1));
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
