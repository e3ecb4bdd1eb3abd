#include "data/sources/files/label_files.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/sources/files/folder_roles.h"
#include "data/sources/layout.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Verdict = ListContents::Verdict;

/// How plainly a file's name says that it holds labels. The greater wins.
enum class Naming { Other, Labels, Split, SplitAlone };

Naming naming_of(const std::string& path) {
  const std::string stem = stem_of(base_name(path));
  if (!split_in_name(stem))
    return has_word(stem, kLabelWords) || has_word(stem, "metadata classes") ? Naming::Labels : Naming::Other;
  const bool is_alone = words_of(stem).size() == 1 && !parse_integer(stem.substr(stem.size() - 1));
  return is_alone && is_among(extension_of(path), "csv tsv") ? Naming::SplitAlone : Naming::Split;
}

std::vector<std::string> possible_lists(const Folder& folder) {
  // Such as YOLO's, with a text file for each image.
  constexpr size_t kMostFilesTried = 100;
  const auto is_unnamed = [](const std::string& path) { return naming_of(path) == Naming::Other; };
  std::vector<std::string> paths;
  paths.reserve(folder.other_files.size());
  for (const std::string& name : folder.other_files) paths.push_back(folder.below(name));
  for (const Folder* inner : folder.subfolders()) {
    if (!inner->has_images())
      std::ranges::remove_copy_if(inner->all_files(), std::back_inserter(paths), is_unnamed);
  }
  std::erase_if(paths, [](const std::string& path) { return !may_be_list(base_name(path)); });
  if (paths.size() > kMostFilesTried) std::erase_if(paths, is_unnamed);
  paths.resize(std::min(paths.size(), kMostFilesTried));
  return paths;
}

/// A file's faults count only once it is chosen, since it may be no list of labels at all.
ListContents read_candidate(ListReader& reader, const std::string& path, std::optional<Split> split) {
  try {
    if (!is_file(path)) return {};  // a pipe might never end
    return reader.try_reading(path, split);
  } catch (const UnreadableText& error) {
    return {.path = path, .verdict = Verdict::Unreadable, .refusal = error.what()};
  } catch (const Error& error) {
    return {.path = path, .verdict = Verdict::Ambiguous, .refusal = error.what()};
  }
}

/// Beside class folders, a stray list may be notes on them. If it is not taken, it is accounted for later.
bool wins_over_folders(const Folder& folder, const ListContents& list, const DataConfig& config) {
  const Naming naming = naming_of(list.path);
  if (is_given(config.path_column) || is_given(config.label_column) || list.verdict == Verdict::Unreadable)
    return true;
  if (list.verdict == Verdict::Ambiguous)
    return naming == Naming::SplitAlone || base_name(list.path).starts_with("metadata.json");
  if (naming >= Naming::Split || list.verdict == Verdict::LabelledByFolders) return true;
  int64_t rows = 0;
  for (const auto& [split, part] : list.parts) rows += std::ssize(part.paths);
  return (naming == Naming::Labels || list.has_label_heading) && 2 * rows >= folder.count_images();
}

void choose_list(LabelFiles& files, Split split, std::vector<ListContents> lists) {
  const auto rank = [](const ListContents& list) {
    return std::pair(list.verdict == Verdict::Labelled || list.verdict == Verdict::Unreadable,
                     naming_of(list.path));
  };
  std::ranges::stable_sort(lists, std::greater(), rank);
  std::string doubt = lists[0].refusal;
  if (doubt.empty() && lists.size() > 1 && rank(lists[1]) == rank(lists[0])) {
    doubt = fmt::format("{}: could be the same split as {}; name the one that is with --{}_csv",
                        lists[0].path, lists[1].path, name_of(split));
  }
  if (doubt.empty()) {
    files.lists.emplace(split, std::move(lists[0]));
  } else if (split == Split::Test) {
    notice("There is no test split, since {}", doubt);
  } else {
    fail("{}. If it is no list of labels, pass --ignore '{}'", doubt, base_name(lists[0].path));
  }
}

}  // namespace

LabelFiles find_label_files(const Folder& folder, ListReader& reader, const DataRequest& request,
                            std::optional<Split> split_of_folder) {
  LabelFiles files;
  if (is_given(request.options.config.label_pattern)) return files;
  const bool folders_give_classes = may_give_classes(folder, request);
  std::map<Split, std::vector<ListContents>> candidates;
  for (const std::string& path : possible_lists(folder)) {
    const std::optional<Split> named = split_of_folder ? split_of_folder : split_in_name(base_name(path));
    const Split split = named.value_or(Split::Train);
    if (reader.has_given(split)) continue;
    ListContents list = read_candidate(reader, path, named);
    if (list.is_harmless && naming_of(path) == Naming::Other) continue;
    const bool only_splits = list.verdict == Verdict::LabelledByFolders;
    if (only_splits && (!folders_give_classes || split_of_folder)) continue;
    if (list.verdict == Verdict::NoImages || list.verdict == Verdict::NoLabels) {
      const bool seems_meant = naming_of(path) != Naming::Other || extension_of(path) == "csv";
      if (seems_meant && list.is_table && split == Split::Train && !folders_give_classes) {
        files.refusal = list.refusal;
      } else if (naming_of(path) == Naming::SplitAlone && split != Split::Test && !request.own_record) {
        candidates[split].push_back(std::move(list));
      }
    } else if (!folders_give_classes || wins_over_folders(folder, list, request.options.config)) {
      candidates[split].push_back(std::move(list));
    }
  }
  for (auto& [split, lists] : candidates) choose_list(files, split, std::move(lists));
  return files;
}

}  // namespace resnet
