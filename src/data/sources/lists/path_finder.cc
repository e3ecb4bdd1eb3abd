#include "data/sources/lists/path_finder.h"

#include <algorithm>
#include <set>

#include "core/error.h"
#include "core/random.h"
#include "data/classes.h"
#include "data/sources/layout.h"
#include "io/file.h"
#include "io/text.h"
#include "io/url.h"

namespace resnet {
namespace {

using Paths = std::vector<std::string>;

std::string with_slashes(std::string cell) {
  std::ranges::replace(cell, '\\', '/');
  return cell;
}

std::string loose_spelling(std::string_view name) { return lower_ascii(normalize_name(name)); }

std::string without_extension(const std::string& name) {
  return has_image_extension(name) ? name.substr(0, name.rfind('.')) : name;
}

/// A spreadsheet turns the id 007 into 7, and pandas into 7.0.
std::string index_key(const std::string& name) {
  const std::string stem = loose_spelling(without_extension(name));
  return whole_number(stem).value_or(stem);
}

void add_images(ImageIndex& index, const Folder& root) {
  for (const Folder* folder : root.tree()) {
    for (const std::string& name : folder->images)
      index.push_back({hash_name(index_key(name)), folder, &name});
  }
  std::ranges::sort(index, {}, &IndexedImage::hash);
}

/// The folders and the name in a cell, which may be a URL, or one of Label Studio's paths.
std::vector<std::string> parts_of(const std::string& cell) {
  constexpr std::string_view kLocalFile = "?d=";
  std::string path = with_slashes(cell);
  if (const size_t query = path.find(kLocalFile); query != std::string::npos) {
    path = url_unescaped(path.substr(query + kLocalFile.size()));
  } else if (path.find("://") != std::string::npos) {
    path = url_unescaped(path.substr(0, path.find('?')));
  }
  std::vector<std::string> parts;
  for (size_t begin = 0; begin < path.size();) {
    const size_t end = std::min(path.find('/', begin), path.size());
    if (std::string part = path.substr(begin, end - begin); !part.empty() && part != ".")
      parts.push_back(std::move(part));
    begin = end + 1;
  }
  return parts;
}

/// Label Studio puts eight hexadecimal digits and a dash before the name of an upload.
std::string without_upload_prefix(const std::string& name) {
  constexpr size_t kDigits = 8;
  const bool has_prefix = name.find_first_not_of("0123456789abcdef") == kDigits && name[kDigits] == '-';
  return has_prefix ? name.substr(kDigits + 1) : name;
}

/// Keeps those that pass, if any does.
template <class Test>
void prefer(Paths& paths, const Test& test) {
  if (paths.size() > 1 && std::ranges::any_of(paths, test)) std::erase_if(paths, std::not_fn(test));
}

}  // namespace

std::optional<Split> split_of_place(const std::string& path, const std::string& root) {
  const std::string prefix = join_path(root, "");
  const size_t slash = path.find('/', prefix.size());
  if (!path.starts_with(prefix) || slash == std::string::npos) return std::nullopt;
  return split_in_name(std::string_view(path).substr(prefix.size(), slash - prefix.size()));
}

PathFinder::PathFinder(std::vector<std::string> bases, Inventory& inventory, ImageIndexes& indexes)
    : bases_(std::move(bases)), inventory_(inventory), indexes_(indexes) {}

std::optional<std::string> PathFinder::find_path(const std::string& cell) {
  if (cell.empty()) return std::nullopt;
  for (const std::string& base : bases_) {
    if (inventory_.has_file(join_path(base, cell))) return join_path(base, cell);
  }
  for (const std::string& base : bases_) {
    if (auto path = find_loosely(base, with_slashes(cell))) return path;
  }
  return std::nullopt;
}

std::optional<std::string> PathFinder::find_loosely(const std::string& base, std::string_view rest) {
  std::string path = rest.starts_with('/') ? "/" : base;
  while (!rest.empty()) {
    const std::string_view part = rest.substr(0, rest.find('/'));
    rest.remove_prefix(std::min(rest.size(), part.size() + 1));
    const std::string name = file_info(join_path(path, part)) ? std::string(part) : only_match(path, part);
    if (name.empty() && !part.empty()) return std::nullopt;
    path = join_path(path, name);
  }
  return is_file(path) ? std::optional(path) : std::nullopt;
}

// Empty unless exactly one name in `folder` is spelt like `name`.
std::string PathFinder::only_match(const std::string& folder, std::string_view name) {
  const auto [entry, is_new] = spellings_.try_emplace(folder);
  if (is_new) {
    const Folder& listed = inventory_.at(folder);
    for (const Paths* names : {&listed.images, &listed.other_files, &listed.folder_names}) {
      for (const std::string& actual : *names) entry->second.emplace(loose_spelling(actual), actual);
    }
  }
  const std::string wanted = loose_spelling(name);
  return entry->second.count(wanted) == 1 ? entry->second.find(wanted)->second : "";
}

// The nearest folder that has images: a base, or else the folders of images beside the list's.
const ImageIndex& PathFinder::index() {
  if (!indexed_folder_.empty()) return indexes_.at(indexed_folder_);
  for (const std::string& base : bases_) {
    indexed_folder_ = base;
    const auto [entry, is_new] = indexes_.try_emplace(base);
    if (is_new) add_images(entry->second, inventory_.at(base));
    if (!entry->second.empty()) return entry->second;
  }
  indexed_folder_ = join_path(bases_[0], "..");
  const auto [entry, is_new] = indexes_.try_emplace(indexed_folder_);
  if (!is_new || bases_.size() > 1 || is_remote(indexed_folder_)) return entry->second;
  const Folder& above = inventory_.at(indexed_folder_);
  for (const std::string& name : above.folder_names) {
    if (has_word(name, kGenericWords) || split_in_name(name))
      add_images(entry->second, inventory_.at(above.below(name)));
  }
  return entry->second;
}

Paths PathFinder::search(const std::string& cell, size_t dropped_folders) {
  const std::vector<std::string> parts = parts_of(cell);
  if (parts.size() <= dropped_folders) return {};
  std::string folders = "/";
  for (size_t i = dropped_folders; i + 1 < parts.size(); ++i) folders += loose_spelling(parts[i]) + "/";
  const std::string& last = parts.back();
  for (const std::string& name : {last, last.find('%') == std::string::npos ? last : url_unescaped(last),
                                  without_upload_prefix(last)}) {
    const std::string key = index_key(name);
    Paths found;
    for (const auto& [hash, folder, file] :
         std::ranges::equal_range(index(), hash_name(key), {}, &IndexedImage::hash)) {
      const bool fits_folders =
          folders == "/" || ("/" + loose_spelling(join_path(folder->path, ""))).ends_with(folders);
      if (fits_folders && (stem_of(*file) == key || index_key(*file) == key))
        found.push_back(folder->below(*file));
    }
    prefer(found, [&](const std::string& path) {
      return without_extension(base_name(path)) == without_extension(name);
    });
    prefer(found, [&](const std::string& path) { return base_name(path) == name; });
    std::ranges::sort(found);
    if (!found.empty()) return found;
  }
  return {};
}

// The more of a path is kept, the fewer namesakes it has. So folders are dropped only until most cells are
// found.
PathFinder::SearchRule PathFinder::best_rule(const std::vector<std::string>& cells) {
  constexpr size_t kMostDroppedFolders = 16;
  SearchRule best;
  size_t deepest = 0;
  for (const std::string& cell : cells) deepest = std::max(deepest, parts_of(cell).size());
  for (size_t dropped = 0; dropped < std::min(deepest, kMostDroppedFolders); ++dropped) {
    SearchRule rule = {dropped};
    std::set<std::string> files;
    for (const std::string& cell : std::set(cells.begin(), cells.end())) {
      const Paths found = search(cell, dropped);
      if (found.empty()) continue;
      files.insert(found[0]);
      rule.names_repeat |=
          split_of_place(found[0], indexed_folder_) != split_of_place(found.back(), indexed_folder_);
    }
    rule.found = std::ssize(files);
    if (rule.found > best.found) best = rule;
    if (2 * best.found > std::ssize(cells)) break;
  }
  return best;
}

int64_t PathFinder::count_paths(const std::vector<std::string>& cells) {
  std::set<std::string> files;
  for (const std::string& cell : cells) {
    // A list from Vertex AI may have been downloaded with its images.
    if (is_remote(cell) && !is_remote(bases_[0]) && !namesakes(cell).empty()) continue;
    if (std::optional<std::string> path = find_path(cell)) files.insert(std::move(*path));
  }
  return std::ssize(files);
}

int64_t PathFinder::count_found_by_search(const std::vector<std::string>& cells) {
  return best_rule(cells).found;
}

void PathFinder::learn(const std::vector<std::string>& cells) {
  constexpr double kNearlyAll = 0.9;
  const int64_t paths = count_paths(cells);
  const auto different_cells = static_cast<double>(std::set(cells.begin(), cells.end()).size());
  if (static_cast<double>(paths) >= kNearlyAll * different_cells) return;
  // Where some cells are paths, a search may add only names that lack a folder.
  const SearchRule rule = best_rule(cells);
  if (rule.found > paths && (paths == 0 || rule.dropped_folders == 0)) rule_ = rule;
}

std::optional<std::string> PathFinder::find(const std::string& cell, Split split, const std::string& label) {
  if (!rule_) return find_path(cell);
  const SearchRule rule = *rule_;
  Paths found = search(cell, rule.dropped_folders);
  const auto place_of = [&](const std::string& path) { return split_of_place(path, indexed_folder_); };
  if (rule.names_repeat) {
    std::erase_if(found, [&](const std::string& path) {
      const std::optional<Split> place = place_of(path);
      if (!place) return false;
      const bool is_test_file = place == Split::Test, is_test_row = split == Split::Test;
      return is_test_file != is_test_row;
    });
  }
  prefer(found, [&](const std::string& path) { return place_of(path) == split; });
  prefer(found, [&](const std::string& path) { return class_name(base_name(parent_path(path))) == label; });
  if (found.size() > 1) {
    fail("{}: '{}' could be that file or {}; name the folder of the list's images with --image_dir", found[0],
         cell, found[1]);
  }
  return found.empty() ? std::nullopt : std::optional(found[0]);
}

bool PathFinder::names_a_file(const std::string& cell) {
  return rule_ ? !search(cell, rule_->dropped_folders).empty() : find_path(cell).has_value();
}

Paths PathFinder::namesakes(const std::string& cell) {
  Paths found;
  for (size_t dropped = parts_of(cell).size(); dropped > 0 && found.size() != 1; --dropped) {
    Paths narrower = search(cell, dropped - 1);
    if (narrower.empty()) break;
    found = std::move(narrower);
  }
  return found;
}

bool PathFinder::ignores(const std::string& path) {
  for (std::string part = path; inventory_.ignores_any() && part.size() > bases_.back().size();
       part = parent_path(part)) {
    if (inventory_.ignores(inventory_.at(parent_path(part)), base_name(part))) return true;
  }
  return false;
}

std::string PathFinder::expected(const std::string& cell) const {
  return join_path(bases_[0], with_slashes(cell));
}

}  // namespace resnet
