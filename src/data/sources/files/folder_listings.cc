#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/files/folder.h"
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
    const std::string name = base_name(file);
    const auto found = synsets.find(name.substr(0, name.rfind('.')));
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

}  // namespace

void add_class_folder(Listing& listing, const std::string& folder, const std::string& name) {
  listing.class_folders.emplace(class_name(name), folder);
  collect_files(folder, listing.paths, listing.passed_over);
  listing.classes.resize(listing.paths.size(), class_name(name));
}

Listing list_class_folders(const std::string& folder, const std::vector<std::string>& subfolders) {
  Listing listing = {.origin = folder, .reading = "class folders"};
  for (const std::string& name : list_folder(folder)) {
    if (std::ranges::binary_search(subfolders, name)) {
      add_class_folder(listing, join_path(folder, name), name);
    } else {
      ++(has_image_extension(name) && !is_clutter(name) ? listing.unlabelled : listing.passed_over);
    }
  }
  if (listing.unlabelled > 0 && !subfolders.empty())
    notice("{}: passed over {} images that are in no class folder", folder, listing.unlabelled);
  return listing;
}

std::optional<Listing> list_flat_imagenet(const std::string& folder) {
  const std::optional<std::string> solution = find_near(folder, "LOC_val_solution.csv");
  const std::optional<std::string> synsets = find_near(folder, "synset_labels.txt");
  if ((!solution && !synsets) || !data_subfolders(folder).empty()) return std::nullopt;
  Listing listing = {.origin = folder, .reading = "labelled by " + solution.value_or(synsets.value_or(""))};
  collect_files(folder, listing.paths, listing.passed_over);
  listing.passed_over += static_cast<int64_t>(
      std::erase_if(listing.paths, [](const std::string& path) { return !has_image_extension(path); }));
  if (solution) {
    label_from_solution(listing, *solution);
  } else if (synsets) {
    label_by_order(listing, *synsets);
  }
  return listing;
}

std::optional<Listing> list_by_file_names(const std::string& folder, Split split) {
  Listing listing = {.origin = folder, .reading = "the names of the files"};
  std::set<std::string> classes;
  for (const std::string& name : list_folder(folder)) {
    if (is_clutter(name) || !has_image_extension(name)) {
      ++listing.passed_over;
      continue;
    }
    const std::string stem = name.substr(0, name.rfind('.'));
    const size_t dot = stem.find('.');
    const bool is_word_and_number = dot != std::string::npos && !words_of(stem.substr(0, dot)).empty() &&
                                    parse_integer(stem.substr(dot + 1)).has_value();
    if (!is_word_and_number) return std::nullopt;
    listing.paths.push_back(join_path(folder, name));
    classes.insert(listing.classes.emplace_back(class_name(stem.substr(0, dot))));
  }
  const bool classes_repeat = 2 * classes.size() <= listing.paths.size();
  return classes.size() > 1 && (classes_repeat || split != Split::Train) ? std::optional(listing)
                                                                         : std::nullopt;
}

}  // namespace resnet
