#include "data/sources/files/file_classes.h"

#include <algorithm>
#include <unordered_set>

#include "core/notice.h"
#include "core/random.h"
#include "data/classes.h"
#include "data/sources/files/accounting.h"
#include "data/sources/files/file_numbers.h"
#include "data/sources/lists/label_text.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Names = std::set<std::string>;

Names labels_of(const FilesOfSplits& splits, std::optional<Split> but_for = {}) {
  std::unordered_set<std::string_view> labels;
  for (const auto& [split, files] : splits) {
    if (split == but_for) continue;
    for (const ImageFile& file : files) labels.insert(file.class_names.begin(), file.class_names.end());
  }
  return {labels.begin(), labels.end()};
}

void rename_labels(FilesOfSplits& splits, const std::map<std::string, std::string>& new_names) {
  if (new_names.empty()) return;
  for (auto& [split, files] : splits) {
    for (ImageFile& file : files) {
      for (std::string& name : file.class_names) {
        if (const auto found = new_names.find(name); found != new_names.end()) name = found->second;
      }
    }
  }
}

/// Folders that are all numbered alike, such as 00001 and 00002, keep their names.
void unify_numerals(FilesOfSplits& splits, bool has_list, const std::string& origin) {
  const Names labels = labels_of(splits);
  const std::map<std::string, std::string> renamed = unified_numerals(labels);
  Names unified;
  for (const std::string& label : labels) unified.insert(renamed.contains(label) ? renamed.at(label) : label);
  const bool merges = unified.size() < labels.size();
  if (!merges && !has_list) return;
  if (merges)
    notice("{}: labels such as '{}' and '{}' are one class", origin, renamed.begin()->first,
           renamed.begin()->second);
  rename_labels(splits, renamed);
}

/// Lists may give a class by its number in the labels file, from 0 or from 1.
void name_numeric_labels(const DataRequest& request, const LabelsFile& file, FilesOfSplits& splits,
                         Contents& contents) {
  std::set<int64_t> used;
  const Names labels = labels_of(splits);
  for (const std::string& label : labels) {
    const std::optional<int64_t> number = parse_integer(label);
    if (!number) return;
    used.insert(*number);
  }
  const auto is_number = [](const std::string& name) { return parse_integer(name).has_value(); };
  if (used.empty() || std::ranges::any_of(file.names, is_number)) return;
  const std::optional<int> offset = label_offset_for(request, used, std::ssize(file.names));
  if (!offset) fail_ambiguous_offset(contents.origin, used);
  notice("{}: its labels are taken as lines of {}, counted from {}", contents.origin, file.path, *offset);
  contents.provenance.label_offset = offset;
  std::map<std::string, std::string> names;
  for (const std::string& label : labels) {
    const int64_t number = parse_integer(label).value_or(-1);
    if (number >= *offset && number - *offset < std::ssize(file.names))
      names[label] = file.names[number - *offset];
  }
  rename_labels(splits, names);
}

/// One problem for each label that is several, and one for each file that has two rows with different labels.
std::vector<Problem> find_several_labels(const ImageFiles& files, const Names& labels,
                                         const ClassPositions& declared, const std::string& list) {
  Names several = labels;
  std::erase_if(several, [&](const std::string& label) {
    return declared.of(label) >= 0 || !holds_several_labels(label, labels);
  });
  std::vector<Problem> problems;
  const auto refuse = [&](const std::string& message) {
    problems.push_back(fatal_problem(list, "several_labels", message));
  };
  std::vector<std::pair<uint64_t, const ImageFile*>> by_path;
  for (const ImageFile& file : files) {
    by_path.emplace_back(hash_name(file.path), &file);
    if (several.erase(file.class_names.at(0)) == 0) continue;
    refuse(fmt::format(
        "the label '{}' of {} seems to be several, and an image can have only one class; pass --task "
        "multilabel, keep the rows with one, or make it a class by naming it in a --labels_file",
        file.class_names[0], file.path));
  }
  std::ranges::sort(by_path);
  for (size_t i = 1; i < by_path.size(); ++i) {
    const ImageFile &first = *by_path[i - 1].second, &file = *by_path[i].second;
    if (by_path[i].first != by_path[i - 1].first || file.path != first.path ||
        file.class_names == first.class_names)
      continue;
    refuse(
        fmt::format("{} is listed as '{}' and as '{}', and an image can have only one class; keep one row, "
                    "or pass --task multilabel",
                    file.path, first.class_names[0], file.class_names[0]));
  }
  return problems;
}

/// The test split adds none, unless it is what is scored.
std::vector<std::string> classes_present(const DataRequest& request, const FilesOfSplits& splits,
                                         const Listing& main) {
  Names names = request.for_evaluation() ? labels_of(splits) : labels_of(splits, /*but_for=*/Split::Test);
  const ClassPositions with_images({names.begin(), names.end()});
  for (const auto& [name, folder] : main.class_folders) {
    if (with_images.of(name) < 0) names.insert(name);
  }
  return ordered_classes(names);
}

/// `source` is where the classes come from.
std::vector<Problem> assign_labels(ImageFiles& files, const ClassPositions& positions,
                                   const std::string& source) {
  std::vector<Problem> problems;
  for (ImageFile& file : files) {
    for (const std::string& name : file.class_names) {
      file.labels.push_back(positions.of(name));
      if (file.labels.back() >= 0) continue;
      problems.push_back(fatal_problem(
          file.path, "label_out_of_range",
          fmt::format("its class '{}' is not in {}; add it there, or correct the label", name, source)));
    }
    std::ranges::sort(file.labels);
  }
  return problems;
}

std::optional<LabelsFile> labels_file_for(const DataOptions& options, const Listing& main,
                                          const Names& labels) {
  if (is_given(options.config.labels_file)) return find_labels_file(options, "");
  if (!main.from_list || base_name(main.origin) == "labels.txt") return std::nullopt;
  std::optional<LabelsFile> file = find_labels_file(options, parent_path(main.origin));
  // Food-101's has titles for people, and none of the labels.
  const auto is_meant = [&](const std::string& label) {
    return whole_number(label) || std::ranges::count(file->names, label) > 0;
  };
  return file && std::ranges::any_of(labels, is_meant) ? file : std::nullopt;
}

const char* advice_for_missing_class(const std::string& path, bool held_out, bool has_one_class) {
  if (has_one_class && !held_out && (is_file(path) || is_folder(path)))
    return "add some, or pass --task anomaly to learn from the one class that has images";
  if (held_out) return "all of them are held out: add images or lower --validation_fraction";
  if (is_file(path) || is_folder(path)) return "add some, check the spelling, or remove the class";
  return "this file is missing, and paths must be relative to the list";
}

}  // namespace

void name_classes(const DataRequest& request, const Listings& listings, const Listing& main,
                  FilesOfSplits& splits, Contents& contents) {
  unify_numerals(splits, contents.has_list, main.origin);
  Names labels = labels_of(splits);
  const std::optional<LabelsFile> file = labels_file_for(request.options, main, labels);
  if (!file && !request.options.config.task && !main.classes_are_folders)
    account_for_fractions(labels, main.origin);
  if (file) name_numeric_labels(request, *file, splits, contents);
  if (file) labels = labels_of(splits);
  std::vector<std::string>& classes = contents.dataset.class_names;
  classes = file ? file->names : classes_present(request, splits, main);

  std::vector<std::string> declared = file ? file->names : std::vector<std::string>();
  if (request.for_evaluation()) declared = *request.model_classes;
  for (auto& [split, files] : splits) {
    const Listing& listing = listings.splits.contains(split) ? listings.splits.at(split) : main;
    if (listing.from_list && !request.options.reads_class_sets())
      add_problems(contents, request, split,
                   find_several_labels(files, labels, ClassPositions(declared), listing.origin));
    add_problems(contents, request, split,
                 assign_labels(files, ClassPositions(classes), file ? file->path : main.origin));
  }
  if (file || request.own_record || request.for_evaluation() ||
      std::ranges::any_of(contents.problems, &Problem::fatal))
    return;
  refuse_lookalikes(classes, main.origin);
  account_for_classes(splits, main);
}

void require_usable_classes(const FilesOfSplits& splits, const Listing& training, Contents& contents) {
  const std::vector<std::string>& classes = contents.dataset.class_names;
  const ImageFiles &train = splits.at(Split::Train), &validation = splits.at(Split::Validation);
  const ClassPositions positions(classes);
  std::vector<bool> is_usable(classes.size());
  for (const ImageFile& file : train) {
    for (const int32_t label : file.labels) {
      if (label >= 0 && file.is_usable()) is_usable[label] = true;
    }
  }
  std::map<std::string, std::string> lacking;  // each class, and a path to show for it
  for (const auto& [name, folder] : training.class_folders) {
    const int32_t label = positions.of(name);
    if (label >= 0 && !is_usable[label]) lacking.emplace(classes[label], folder);
  }
  for (const ImageFiles* files : {&train, &validation}) {
    for (const ImageFile& file : *files) {
      for (const int32_t label : file.labels) {
        if (label >= 0 && !is_usable[label]) lacking.try_emplace(classes[label], file.path);
      }
    }
  }
  for (const auto& [name, path] : lacking) {
    const auto has_class = [&wanted = name](const ImageFile& file) {
      return std::ranges::count(file.class_names, wanted) > 0;
    };
    const bool held_out =
        contents.provenance.validation_fraction > 0 && std::ranges::any_of(validation, has_class);
    const char* advice = advice_for_missing_class(path, held_out, std::ranges::count(is_usable, true) == 1);
    contents.problems.push_back(fatal_problem(
        path, "missing_class",
        fmt::format("the class '{}' has no usable training image in {}; {}", name, training.origin, advice)));
  }
}

}  // namespace resnet
