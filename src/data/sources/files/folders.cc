#include <algorithm>
#include <map>
#include <set>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "data/sources/files/csv.h"
#include "data/sources/files/listing.h"
#include "data/sources/layout.h"
#include "image/decode.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

/// Collects the files below one folder.
class Walk {
 public:
  Walk(const std::string& folder, std::vector<std::string>& files, int64_t& passed_over)
      : start_(canonical_path(folder) + "/"),
        above_(canonical_path(parent_path(folder)) + "/"),
        files_(files),
        passed_over_(passed_over) {}

  void visit(const std::string& folder, const std::vector<std::string>& names) {
    for (const std::string& name : names) {
      const std::string path = join_path(folder, name);
      if (is_clutter(name)) {
        ++passed_over_;
      } else if (is_folder(path)) {
        descend(path);
      } else {
        files_.push_back(path);
      }
    }
  }

 private:
  /// A link may lead round in a circle, or up to where the other classes are.
  void descend(const std::string& folder) {
    const std::string real = canonical_path(folder) + "/";
    const bool is_root = real == "//";
    const bool leads_up = is_root || start_.starts_with(real) || above_.starts_with(real);
    if (leads_up || !visited_.insert(real).second) {
      ++passed_over_;
      return;
    }
    const std::vector<std::string> names = list_folder(folder);
    if (!is_own_output(folder, names)) visit(folder, names);
  }

  /// Where the folder really lies, and where it is named: these differ if it is itself a link.
  std::string start_, above_;
  std::set<std::string> visited_;
  std::vector<std::string>& files_;
  int64_t& passed_over_;
};

void collect_files(const std::string& folder, std::vector<std::string>& files, int64_t& passed_over) {
  Walk(folder, files, passed_over).visit(folder, list_folder(folder));
}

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
  for (const CsvRow& row : parse_csv(decode_text(read_file(path)), ',')) {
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
  const std::string text = decode_text(read_file(path));
  for (std::string_view line : split_lines(text)) {
    if (!trim(line).empty()) listing.classes.push_back(class_name(line));
  }
  if (listing.classes.size() != listing.paths.size()) {
    fail("{}: has {} lines, but {} has {} images, and they are paired in sorted order; complete the folder",
         path, listing.classes.size(), listing.origin, listing.paths.size());
  }
}

bool holds_image(const std::string& path) {
  if (!is_file(path)) return false;
  const FileReader file(path);
  return sniff_format(file.read(0, std::min<int64_t>(file.size(), kSniffBytes))).has_value();
}

}  // namespace

std::vector<std::string> data_subfolders(const std::string& folder) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    const std::string path = join_path(folder, name);
    return is_clutter(name) || !is_folder(path) || is_own_output(path, list_folder(path));
  });
  return names;
}

Listing list_class_folders(const std::string& folder) {
  Listing listing = {.origin = folder};
  const std::vector<std::string> subfolders = data_subfolders(folder);
  int64_t loose_images = 0;
  for (const std::string& name : list_folder(folder)) {
    const std::string path = join_path(folder, name);
    if (!std::ranges::binary_search(subfolders, name)) {
      ++(has_image_extension(name) && !is_clutter(name) ? loose_images : listing.passed_over);
      continue;
    }
    listing.class_folders.push_back(path);
    collect_files(path, listing.paths, listing.passed_over);
    listing.classes.resize(listing.paths.size(), class_name(name));
  }
  if (loose_images > 0 && !subfolders.empty())
    notice("{}: passed over {} images that are in no class folder", folder, loose_images);
  return listing;
}

std::optional<Listing> list_flat_imagenet(const std::string& folder) {
  const std::optional<std::string> solution = find_near(folder, "LOC_val_solution.csv");
  const std::optional<std::string> synsets = find_near(folder, "synset_labels.txt");
  if ((!solution && !synsets) || !data_subfolders(folder).empty()) return std::nullopt;
  Listing listing = {.origin = folder};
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

std::vector<std::string> find_images(const std::vector<std::string>& paths) {
  std::vector<std::string> images;
  int64_t passed_over = 0;
  for (const std::string& path : paths) {
    if (!is_folder(path)) {
      images.push_back(path);
      continue;
    }
    std::vector<std::string> files;
    collect_files(path, files, passed_over);
    passed_over += static_cast<int64_t>(std::erase_if(
        files, [](const std::string& file) { return !has_image_extension(file) && !holds_image(file); }));
    images.insert(images.end(), files.begin(), files.end());
  }
  if (passed_over > 0) notice("passed over {} files that are hidden or no images", passed_over);
  return images;
}

}  // namespace resnet
