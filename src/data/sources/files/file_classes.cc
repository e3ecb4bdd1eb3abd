#include "data/sources/files/file_classes.h"

#include <algorithm>
#include <unordered_map>

#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/lists/label_text.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

using Names = std::set<std::string>;

Names labels_of(const FilesOfSplits& splits) {
  Names labels;
  for (const auto& [split, files] : splits) {
    for (const ImageFile& file : files) labels.insert(file.class_names.begin(), file.class_names.end());
  }
  return labels;
}

void rename_labels(FilesOfSplits& splits, const std::map<std::string, std::string>& new_names) {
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
  std::optional<int> offset = request.options.config.label_offset;
  if (!offset) offset = infer_label_offset(used, std::ssize(file.names));
  if (!offset && request.trained_on) offset = request.trained_on->label_offset;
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
  std::unordered_map<std::string_view, std::string_view> label_of;
  for (const ImageFile& file : files) {
    const std::string& label = file.class_names.at(0);
    if (several.erase(label) > 0) {
      refuse(fmt::format(
          "the label '{}' of {} seems to be several, and an image can have only one class; pass --task "
          "multilabel, keep the rows with one, or make it a class by naming it in a --labels_file",
          label, file.path));
    }
    const std::string_view first = label_of.try_emplace(file.path, label).first->second;
    if (first != label) {
      refuse(
          fmt::format("{} is listed as '{}' and as '{}', and an image can have only one class; keep one row, "
                      "or pass --task multilabel",
                      file.path, first, label));
    }
  }
  return problems;
}

/// The test split adds none, unless it is what is scored.
std::vector<std::string> classes_present(const DataRequest& request, const FilesOfSplits& splits,
                                         const Listing& main) {
  Names names;
  for (const auto& [split, files] : splits) {
    if (request.is_unused_test(split)) continue;
    for (const ImageFile& file : files) names.insert(file.class_names.begin(), file.class_names.end());
  }
  const ClassPositions with_images({names.begin(), names.end()});
  for (const auto& [name, folder] : main.class_folders) {
    if (with_images.of(name) < 0) names.insert(name);
  }
  std::map<std::string, std::string> spellings;
  for (const std::string& name : names) {
    const auto [other, is_new] = spellings.emplace(lower_ascii(name), name);
    if (!is_new)
      notice("'{}' and '{}' are two classes; if they are one, spell them alike", other->second, name);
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

std::optional<LabelsFile> labels_file_for(const DataOptions& options, const Listing& main) {
  const bool may_lie_beside = main.from_list && base_name(main.origin) != "labels.txt";
  if (!may_lie_beside && !is_given(options.config.labels_file)) return std::nullopt;
  return find_labels_file(options, parent_path(main.origin));
}

const char* advice_for_missing_class(const std::string& path, bool held_out) {
  if (held_out) return "all of them are held out: add images or lower --validation_fraction";
  if (is_file(path) || is_folder(path)) return "add some, check the spelling, or remove the class";
  return "this file is missing, and paths must be relative to the list";
}

}  // namespace

void name_classes(const DataRequest& request, const Listings& listings, const Listing& main,
                  FilesOfSplits& splits, Contents& contents) {
  unify_numerals(splits, contents.has_list, main.origin);
  const std::optional<LabelsFile> file = labels_file_for(request.options, main);
  if (file) name_numeric_labels(request, *file, splits, contents);
  std::vector<std::string>& classes = contents.dataset.class_names;
  classes = file ? file->names : classes_present(request, splits, main);

  std::vector<std::string> declared = file ? file->names : std::vector<std::string>();
  if (request.for_evaluation()) declared = *request.model_classes;
  const Names labels = labels_of(splits);
  for (auto& [split, files] : splits) {
    const Listing& listing = listings.splits.contains(split) ? listings.splits.at(split) : main;
    if (listing.from_list && !request.options.reads_class_sets())
      add_problems(contents, request, split,
                   find_several_labels(files, labels, ClassPositions(declared), listing.origin));
    add_problems(contents, request, split,
                 assign_labels(files, ClassPositions(classes), file ? file->path : main.origin));
  }
}

void require_usable_classes(const FilesOfSplits& splits, const Listing& training, Contents& contents) {
  const std::vector<std::string>& classes = contents.dataset.class_names;
  const ImageFiles &train = splits.at(Split::Train), &validation = splits.at(Split::Validation);
  const ClassPositions positions(classes);
  const auto spelled_as_class = [&](const std::string& name) {
    const int32_t position = positions.of(name);
    return position >= 0 ? classes[position] : name;
  };
  std::map<std::string, std::string> lacking;  // each class, and a path to show for it
  for (const auto& [name, folder] : training.class_folders) lacking.emplace(spelled_as_class(name), folder);
  for (const ImageFiles* files : {&train, &validation}) {
    for (const ImageFile& file : *files) {
      for (const int32_t label : file.labels) {
        if (label >= 0) lacking.try_emplace(classes[label], file.path);
      }
    }
  }
  for (const ImageFile& file : train) {
    if (!file.is_usable()) continue;
    for (const std::string& name : file.class_names) lacking.erase(spelled_as_class(name));
  }
  for (const auto& [name, path] : lacking) {
    const auto has_class = [&wanted = name](const ImageFile& file) {
      return std::ranges::count(file.class_names, wanted) > 0;
    };
    const bool held_out =
        contents.provenance.validation_fraction > 0 && std::ranges::any_of(validation, has_class);
    const char* advice = advice_for_missing_class(path, held_out);
    contents.problems.push_back(fatal_problem(
        path, "missing_class",
        fmt::format("the class '{}' has no usable training image in {}; {}", name, training.origin, advice)));
  }
}

}  // namespace resnet
