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

bool has_word(std::string_view name, std::initializer_list<std::string_view> wanted) {
  return std::ranges::any_of(words_of(name),
                             [&](const std::string& word) { return std::ranges::count(wanted, word) > 0; });
}

/// How plainly a file's name says that it holds labels. The greater wins.
enum class Naming { Other, Labels, Split, SplitAlone };

Naming naming_of(const std::string& name) {
  const std::string stem = name.substr(0, name.rfind('.'));
  if (split_in_name(stem)) {
    const bool is_table = extension_of(name) == "csv" || extension_of(name) == "tsv";
    return is_table && words_of(stem).size() == 1 && !parse_integer(stem.substr(stem.size() - 1))
               ? Naming::SplitAlone
               : Naming::Split;
  }
  const bool says_labels = has_word(stem, {"metadata", "label", "labels", "classes", "annotation",
                                           "annotations", "truth", "groundtruth", "gt", "targets"});
  return says_labels ? Naming::Labels : Naming::Other;
}

struct Candidate {
  Naming naming;
  ListContents list;
};

/// A file's faults count only once it is chosen, since it may be no list of labels at all.
ListContents read_candidate(ListReader& reader, const std::string& path, std::optional<Split> split) {
  try {
    return reader.try_reading(path, split);
  } catch (const UnreadableText& error) {
    return {.path = path, .verdict = Verdict::Unreadable, .refusal = error.what()};
  } catch (const Error& error) {
    return {.path = path, .verdict = Verdict::Ambiguous, .refusal = error.what()};
  }
}

bool labels_most_images(const Folder& folder, const ListContents& list) {
  std::vector<const std::vector<std::string>*> paths;
  int64_t rows = 0;
  for (const auto& [split, part] : list.parts) {
    paths.push_back(&part.paths);
    rows += std::ssize(part.paths);
  }
  return rows >= count_unlisted_images(folder.path, {}, paths);
}

/// Beside class folders, a stray list is more likely notes on them than the data.
bool wins_over_folders(const Folder& folder, const Candidate& candidate, const ListReader& reader) {
  if (reader.columns_are_named() || candidate.list.verdict == Verdict::Unreadable) return true;
  if (candidate.list.verdict != Verdict::Labelled)
    return candidate.naming == Naming::SplitAlone ||
           base_name(candidate.list.path).starts_with("metadata.json");
  if (candidate.naming >= Naming::Split) return true;
  const bool seems_meant = candidate.naming == Naming::Labels || candidate.list.has_label_heading;
  return seems_meant && labels_most_images(folder, candidate.list);
}

void choose_list(LabelFiles& files, Split split, std::vector<Candidate> candidates) {
  const auto rank = [](const Candidate& candidate) {
    const Verdict verdict = candidate.list.verdict;
    const bool may_have_labels = verdict == Verdict::Labelled || verdict == Verdict::Unreadable;
    return std::pair(may_have_labels, candidate.naming);
  };
  std::ranges::stable_sort(candidates, std::greater(), rank);
  ListContents& best = candidates[0].list;
  std::string doubt = best.verdict == Verdict::Labelled ? "" : best.refusal;
  if (doubt.empty() && candidates.size() > 1 && rank(candidates[1]) == rank(candidates[0])) {
    doubt = fmt::format("{}: could be the same split as {}; name the one that is with --{}_csv", best.path,
                        candidates[1].list.path, name_of(split));
  }
  if (!doubt.empty()) {
    if (split == Split::Test) return notice("There is no test split, since {}", doubt);
    files.ambiguity = doubt;
    return;
  }
  for (const Candidate& other : std::span(candidates).subspan(1))
    notice("{}: not used, since {} gives those labels", other.list.path, best.path);
  files.lists.emplace(split, std::move(best));
}

}  // namespace

bool may_be_label_file(std::string_view name) {
  constexpr std::string_view kExtensions[] = {"csv",    "tsv",  "txt", "json", "jsonl",
                                              "ndjson", "xlsx", "xls", "ods"};
  return std::ranges::count(kExtensions, extension_of(name)) > 0 &&
         !has_word(name, {"submission", "predictions", "readme", "license", "licence", "credits", "boxes",
                          "solution"});
}

bool has_label_file(const Folder& folder, const DataRequest& request) {
  ListReader reader(request, folder.path);
  return std::ranges::any_of(folder.other_files, [&](const std::string& name) {
    return may_be_label_file(name) && reader.may_name_images(folder.below(name));
  });
}

void LabelFiles::require_clear() const {
  if (!ambiguity.empty()) throw Error(ambiguity);
}

LabelFiles find_label_files(const Folder& folder, ListReader& reader, bool folders_give_classes,
                            std::optional<Split> split_of_folder) {
  // Such as YOLO's, with a text file for each image.
  constexpr size_t kMostFilesTried = 100;
  std::vector<std::string> names = folder.other_files;
  std::erase_if(names, [](const std::string& name) { return !may_be_label_file(name); });
  if (names.size() > kMostFilesTried)
    std::erase_if(names, [](const std::string& name) { return naming_of(name) == Naming::Other; });
  names.resize(std::min(names.size(), kMostFilesTried));

  LabelFiles files;
  std::map<Split, std::vector<Candidate>> candidates;
  for (const std::string& name : names) {
    const std::optional<Split> named = split_of_folder ? split_of_folder : split_in_name(name);
    Candidate candidate = {naming_of(name), read_candidate(reader, folder.below(name), named)};
    const ListContents& list = candidate.list;
    const Split split = named.value_or(Split::Train);
    if (list.verdict == Verdict::NoImages || list.verdict == Verdict::NoLabels) {
      const bool seems_meant = candidate.naming != Naming::Other || extension_of(name) == "csv";
      if (seems_meant && list.is_table && split == Split::Train && !folders_give_classes)
        files.refusal = list.refusal;
      const bool is_missed = candidate.naming == Naming::SplitAlone &&
                             (split != Split::Test || list.verdict == Verdict::NoImages);
      if (is_missed && files.refusal != list.refusal) notice("Not used: {}", list.refusal);
    } else if (folders_give_classes && !wins_over_folders(folder, candidate, reader)) {
      notice("{}: not used, since the folders give the classes; --train_csv takes them from it instead",
             list.path);
    } else {
      candidates[split].push_back(std::move(candidate));
    }
  }
  for (auto& [split, of_split] : candidates) choose_list(files, split, std::move(of_split));
  return files;
}

}  // namespace resnet
