#include "data/sources/shards/shard_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "formats/archive.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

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

/// The shards that share a name but for their numbers.
struct SetName {
  Split split;
  std::string stem;  ///< such as "imagenet1k-train-"
};

std::optional<SetName> set_of(const std::string& name) {
  constexpr std::string_view kAfterStem = "0123456789.";
  // In ImageNet's scheme, whatever follows "train-" only tells the shards apart.
  if (const std::optional<Split> split = split_that_begins(name); split && !has_tar_extension(name))
    return SetName{*split, words_of(name)[0]};
  for (size_t end = 0; end != std::string::npos;) {
    end = name.find_first_of(kAfterStem, end + 1);
    const std::string stem = name.substr(0, end);
    // TFDS writes NAME-SPLIT, and a data set may be called "test_kits".
    std::optional<Split> split = split_in_name(stem);
    if (!split) split = split_in_name(stem.substr(stem.rfind('-') + 1));
    if (split) return SetName{*split, stem};
  }
  return std::nullopt;
}

void append(std::vector<std::string>& to, const std::vector<std::string>& paths) {
  to.insert(to.end(), paths.begin(), paths.end());
}

/// The parts of a pattern like x-{000..127}.tar.
struct NumberRange {
  std::string before, after;
  int64_t first = 0;
  int64_t last = 0;
  size_t digits = 0;
};

std::optional<NumberRange> find_range(const std::string& pattern) {
  for (size_t open = pattern.find('{'); open != std::string::npos; open = pattern.find('{', open + 1)) {
    const size_t close = pattern.find('}', open);
    const size_t dots = pattern.find("..", open);
    if (close == std::string::npos || dots > close) continue;
    const size_t digits = dots - open - 1;
    const std::optional<int64_t> first = parse_integer(pattern.substr(open + 1, digits));
    const std::optional<int64_t> last = parse_integer(pattern.substr(dots + 2, close - dots - 2));
    if (first && last)
      return NumberRange{pattern.substr(0, open), pattern.substr(close + 1), *first, *last, digits};
  }
  return std::nullopt;
}

}  // namespace

void ShardPaths::validate_on_test_if_need_be() {
  if (!validation.empty() || test.empty()) return;
  validation.swap(test);
  validates_on_test = true;
}

void ShardPaths::forget_those_in_use() {
  if (test.empty() && unused.empty()) return;
  std::set<std::string> in_use;
  for (const auto* split : {&train, &validation}) {
    for (const std::string& path : *split) in_use.insert(canonical_path(path));
  }
  for (auto* others : {&test, &unused})
    std::erase_if(*others, [&](const std::string& path) { return in_use.contains(canonical_path(path)); });
}

std::string ShardPaths::describe() const {
  std::vector<std::string> parts;
  const auto add = [&](std::string_view split, size_t files) {
    if (files == 0) return;
    const std::string_view unit = files == 1 ? " file" : " files";
    parts.push_back(fmt::format("{} from {}{}", split, files, parts.empty() ? unit : ""));
  };
  add("train", train.size());
  add(validates_on_test ? "validation (the test split)" : "validation", validation.size());
  add("test", test.size());
  return fmt::format("{}", fmt::join(parts, ", "));
}

void ShardPaths::note_unused(const std::string& folder) const {
  if (!unused.empty())
    notice("{}: passed over {} other shards: {}", folder, unused.size(), quote_some(unused));
}

std::optional<Split> split_that_begins(std::string_view name) {
  const std::string word = lower_ascii(name.substr(0, name.find_first_of("-_.")));
  const bool is_shard = name.substr(word.size()).starts_with('-') || name.find(".tfrec") != std::string::npos;
  return is_shard && is_among(word, "train validation val valid eval test") ? split_in_name(word)
                                                                            : std::nullopt;
}

std::vector<std::string> list_shards(const Folder& folder, ShardFilter is_shard) {
  Folders places = {&folder};
  std::ranges::copy_if(folder.subfolders(/*with_conversions=*/true), std::back_inserter(places),
                       [](const Folder* inner) { return split_in_name(inner->name).has_value(); });
  std::vector<std::string> paths;
  for (const Folder* place : places) {
    for (const std::string& name : place->other_files) paths.push_back(place->below(name));
  }
  std::erase_if(paths, [&](const std::string& path) { return !is_shard(path) || !is_file(path); });
  return paths;
}

ShardPaths sort_into_splits(const std::string& folder, const std::vector<std::string>& paths) {
  ShardPaths sorted;
  std::map<Split, std::map<std::string, std::vector<std::string>>> sets;
  for (const std::string& path : paths) {
    const bool lies_at_top = path == join_path(folder, base_name(path));
    const std::optional<SetName> set = set_of(base_name(lies_at_top ? path : parent_path(path)));
    (set ? sets[set->split][set->stem] : sorted.unused).push_back(path);
  }
  if (sets.empty()) return {.train = paths};
  for (const auto& [split, by_stem] : sets) {
    std::vector<std::string> stems;
    for (const auto& [stem, files] : by_stem) stems.push_back(stem);
    if (split == Split::Test) {
      for (const auto& [stem, files] : by_stem)
        append(stems.size() == 1 ? sorted.test : sorted.unused, files);
    } else if (stems.size() == 1) {
      (split == Split::Train ? sorted.train : sorted.validation) = by_stem.begin()->second;
    } else {
      fail(
          "{}: has several sets of shards for one split ({}); name those to use with --train_data_path and "
          "--eval_data_path, in place of --data_dir",
          folder, quote_some(stems));
    }
  }
  return sorted;
}

std::vector<std::string> expand_shard_pattern(const std::string& pattern) {
  if (is_folder(pattern)) return match_paths(join_path(pattern, "*"));
  const std::optional<NumberRange> range = find_range(pattern);
  if (!range || is_file(pattern)) return match_paths(pattern);
  std::vector<std::string> paths;
  for (int64_t number = range->first; number <= range->last; ++number) {
    const std::string one = fmt::format("{}{:0{}}{}", range->before, number, range->digits, range->after);
    const std::vector<std::string> matches = expand_shard_pattern(one);
    if (matches.empty()) fail("{}: is missing from {}; copy it, or correct the range", one, pattern);
    append(paths, matches);
  }
  return paths;
}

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

}  // namespace resnet
