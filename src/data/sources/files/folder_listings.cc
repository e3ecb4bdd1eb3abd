#include <algorithm>
#include <map>
#include <regex>
#include <set>

#include "core/error.h"
#include "data/classes.h"
#include "data/sources/files/folder_roles.h"
#include "data/sources/files/listing.h"
#include "data/sources/layout.h"
#include "data/sources/lists/csv.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

/// The folder itself, its parent, and the top of Kaggle's ILSVRC/Data/CLS-LOC/val.
std::optional<std::string> find_near(const std::string& folder, std::string_view name) {
  const std::string parent = join_path(folder, "..");
  std::vector<std::string> places = {folder, parent_path(folder), parent};
  if (base_name(canonical_path(parent)) == "CLS-LOC") places.push_back(join_path(parent, "../../.."));
  for (const std::string& place : places) {
    if (is_file(join_path(place, name))) return join_path(place, name);
  }
  return std::nullopt;
}

/// Rows are an image's name without its extension, then for each object a synset and four numbers.
void label_from_solution(Listing& listing, const std::string& path) {
  std::map<std::string, std::string> synsets;
  for (const CsvRow& row : parse_csv(decode_text(read_file(path), path), Delimiter::Comma, path)) {
    if (row.cells.size() >= 2)
      synsets[row.cells[0]] = class_name(row.cells[1].substr(0, row.cells[1].find(' ')));
  }
  for (const std::string& file : listing.paths) {
    const auto found = synsets.find(stem_of(base_name(file)));
    if (found == synsets.end()) fail("{}: has no row for {}; add one, or move the image away", path, file);
    listing.classes.push_back(found->second);
  }
}

void label_by_order(Listing& listing, const std::string& path) {
  listing.classes = read_label_lines(path);
  if (listing.classes.size() != listing.paths.size()) {
    fail("{}: has {} lines, but {} has {} images, and they are paired in sorted order; complete the folder",
         path, listing.classes.size(), listing.origin, listing.paths.size());
  }
}

void add_class_folder(Listing& listing, const Folder& folder, const std::string& name) {
  listing.classes_are_folders = true;
  listing.class_folders.emplace(class_name(name), folder.path);
  std::ranges::move(folder.all_files(), std::back_inserter(listing.paths));
  listing.classes.resize(listing.paths.size(), class_name(name));
  for (const Folder* inner : folder.tree())
    listing.passed_over +=
        inner->passed_over + std::ssize(inner->folder_names) - std::ssize(inner->subfolders());
}

/// All the images below `folder`, as yet without classes.
Listing list_images(const Folder& folder, std::string reading) {
  Listing listing = {.origin = folder.path, .reading = std::move(reading), .paths = folder.all_files()};
  listing.passed_over = folder.passed_over +
                        static_cast<int64_t>(std::erase_if(listing.paths, std::not_fn(has_image_extension)));
  return listing;
}

}  // namespace

Listing list_class_folders(const Folder& folder, const DataRequest& request) {
  Listing listing = {.origin = folder.path,
                     .reading = "class folders",
                     .passed_over = folder.passed_over + std::ssize(folder.other_files),
                     .unlabelled = std::ssize(folder.images)};
  for (const Folder* inner : find_class_folders(folder, request))
    add_class_folder(listing, *inner, inner->name);
  if (request.options.config.class_level > 1)
    listing.unlabelled = folder.count_images() - std::ranges::count_if(listing.paths, has_image_extension);
  return listing;
}

std::map<Split, Listing> list_splits_within_classes(const Folder& root) {
  const Folders classes = root.image_folders();
  std::map<Split, Listing> splits;
  std::set<std::vector<std::string>> contents;  // of the folders of splits
  for (const Folder* folder : classes) {
    if (classes.size() < 2 || !folder->images.empty()) return {};
    for (const Folder* inner : folder->image_folders()) {
      const std::optional<Split> split = split_in_name(inner->name);
      if (!split) return {};
      splits[*split].origin = root.path;
      splits[*split].reading = fmt::format("'{}' in each class folder", inner->name);
      add_class_folder(splits[*split], *inner, folder->name);
      if (split == Split::Train) contents.insert(names_of(inner->image_folders()));
    }
  }
  // Such as fold1/train/CLASS and fold2/train/CLASS.
  if (contents.size() == 1 && contents.begin()->size() > 1) {
    fail("{}: each of {} seems to be a whole data set, with the classes {}; give one of them as --data_dir",
         root.path, quote_some(names_of(classes)), quote_some(*contents.begin()));
  }
  return splits;
}

Listing list_in_one_condition(const Folder& folder, bool are_defective) {
  Listing listing = list_images(folder, are_defective ? "all taken to be defective" : "all taken to be good");
  listing.classes.resize(listing.paths.size(), are_defective ? condition_name(true) : kGoodByPlace);
  return listing;
}

std::optional<Listing> list_flat_imagenet(const Folder& folder) {
  if (!folder.subfolders().empty()) return std::nullopt;
  const std::optional<std::string> solution = find_near(folder.path, "LOC_val_solution.csv");
  const std::optional<std::string> labels = solution ? solution : find_near(folder.path, "synset_labels.txt");
  if (!labels) return std::nullopt;
  Listing listing = list_images(folder, "labelled by " + *labels);
  (solution ? label_from_solution : label_by_order)(listing, *labels);
  return listing;
}

std::optional<Listing> list_by_file_names(const Folder& folder, Split split) {
  Listing listing = list_images(folder, "the names of the files");
  std::set<std::string> classes;
  for (const std::string& path : listing.paths) {
    const std::string stem = stem_of(base_name(path));
    const size_t dot = stem.find('.');
    if (dot == std::string::npos || words_of(stem.substr(0, dot)).empty() ||
        !parse_integer(stem.substr(dot + 1)))
      return std::nullopt;
    classes.insert(listing.classes.emplace_back(class_name(stem.substr(0, dot))));
  }
  const bool classes_repeat = 2 * classes.size() <= listing.paths.size();
  return classes.size() > 1 && (classes_repeat || split != Split::Train) ? std::optional(listing)
                                                                         : std::nullopt;
}

Listing list_by_pattern(const Folder& folder, const std::string& pattern) {
  std::regex expression;
  try {
    expression.assign(pattern);
  } catch (const std::regex_error& error) {
    fail_usage("--label_pattern '{}' is no regular expression: {}", pattern, error.what());
  }
  if (expression.mark_count() != 1)
    fail_usage(R"(--label_pattern needs one pair of brackets, around the class, as in '(.+)_\d+')");
  Listing listing = list_images(folder, "--label_pattern");
  for (const std::string& path : listing.paths) {
    const std::string name = base_name(path), stem = stem_of(name);
    std::smatch match;
    const bool fits =
        std::regex_search(stem, match, expression) || std::regex_search(name, match, expression);
    if (!fits || match.length(1) == 0)
      fail("{}: does not fit --label_pattern; change that, or pass over it with --ignore", path);
    listing.classes.push_back(class_name(match.str(1)));
  }
  return listing;
}

}  // namespace resnet
