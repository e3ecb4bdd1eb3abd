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
    for (const ImageFile& file : files) labels.insert(file.class_name);
  }
  return labels;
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
  for (auto& [split, files] : splits) {
    for (ImageFile& file : files) {
      if (const auto found = renamed.find(file.class_name); found != renamed.end())
        file.class_name = found->second;
    }
  }
}

/// Lists may give a class by its number in the labels file, from 0 or from 1.
void name_numeric_labels(const DataRequest& request, const LabelsFile& file, FilesOfSplits& splits,
                         Contents& contents) {
  std::set<int64_t> used;
  for (const auto& [split, files] : splits) {
    for (const ImageFile& image : files) {
      const std::optional<int64_t> number = parse_integer(image.class_name);
      if (!number) return;
      used.insert(*number);
    }
  }
  const auto is_number = [](const std::string& name) { return parse_integer(name).has_value(); };
  if (used.empty() || std::ranges::any_of(file.names, is_number)) return;
  std::optional<int> offset = request.options.label_offset;
  if (!offset) offset = infer_label_offset(used, std::ssize(file.names));
  if (!offset && request.trained_on) offset = request.trained_on->label_offset;
  if (!offset) fail_ambiguous_offset(contents.origin, used);
  notice("{}: its labels are taken as lines of {}, counted from {}", contents.origin, file.path, *offset);
  contents.provenance.label_offset = offset;
  for (auto& [split, files] : splits) {
    for (ImageFile& image : files) {
      const int64_t number = parse_integer(image.class_name).value_or(-1);
      if (number >= *offset && number - *offset < std::ssize(file.names))
        image.class_name = file.names[number - *offset];
    }
  }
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
    if (several.erase(file.class_name) > 0) {
      refuse(fmt::format(
          "the label '{}' of {} seems to be several, and an image can have only one class; keep the "
          "rows with one, or make it a class by naming it in a --labels_file",
          file.class_name, file.path));
    }
    const std::string_view first = label_of.try_emplace(file.path, file.class_name).first->second;
    if (first != file.class_name) {
      refuse(
          fmt::format("{} is listed as '{}' and as '{}', and an image can have only one class; keep one row",
                      file.path, first, file.class_name));
    }
  }
  return problems;
}

/// The test split adds none, unless it is what is scored.
std::vector<std::string> classes_present(const DataRequest& request, const FilesOfSplits& splits,
                                         const Listing& main) {
  Names names;
  for (const auto& [split, files] : splits) {
    if (request.only_counts(split)) continue;
    for (const ImageFile& file : files) names.insert(file.class_name);
  }
  const ClassPositions with_images({names.begin(), names.end()});
  for (const auto& [name, folder] : main.class_folders) {
    if (request.follows_release_1 || with_images.of(name) < 0) names.insert(name);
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
    file.label = positions.of(file.class_name);
    if (file.label >= 0) continue;
    problems.push_back(
        fatal_problem(file.path, "label_out_of_range",
                      fmt::format("its class '{}' is not in {}; add it there, or correct the label",
                                  file.class_name, source)));
  }
  return problems;
}

std::optional<LabelsFile> labels_file_for(const DataOptions& options, const Listing& main) {
  const bool may_lie_beside = main.from_list && base_name(main.origin) != "labels.txt";
  if (!may_lie_beside && options.labels_file.empty()) return std::nullopt;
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
  if (!request.follows_release_1) unify_numerals(splits, contents.has_list, main.origin);
  const std::optional<LabelsFile> file = labels_file_for(request.options, main);
  if (file) name_numeric_labels(request, *file, splits, contents);
  std::vector<std::string>& classes = contents.dataset.class_names;
  classes = file ? file->names : classes_present(request, splits, main);

  std::vector<std::string> declared = file ? file->names : std::vector<std::string>();
  if (request.for_evaluation()) declared = *request.model_classes;
  const Names labels = labels_of(splits);
  for (auto& [split, files] : splits) {
    const Listing& listing = listings.splits.contains(split) ? listings.splits.at(split) : main;
    if (listing.from_list && !request.follows_release_1)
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
  std::map<std::string, std::string> lacking;  // each class, and a path to show for it
  for (const auto& [name, folder] : training.class_folders)
    lacking.emplace(positions.of(name) >= 0 ? classes[positions.of(name)] : name, folder);
  for (const ImageFiles* files : {&train, &validation}) {
    for (const ImageFile& file : *files) {
      if (file.label >= 0) lacking.try_emplace(classes[file.label], file.path);
    }
  }
  for (const ImageFile& file : train) {
    if (file.is_usable()) lacking.erase(file.label >= 0 ? classes[file.label] : file.class_name);
  }
  for (const auto& [name, path] : lacking) {
    const bool held_out = contents.provenance.validation_fraction > 0 &&
                          std::ranges::count(validation, name, &ImageFile::class_name) > 0;
    const char* advice = advice_for_missing_class(path, held_out);
    contents.problems.push_back(fatal_problem(
        path, "missing_class",
        fmt::format("the class '{}' has no usable training image in {}; {}", name, training.origin, advice)));
  }
}

}  // namespace resnet
