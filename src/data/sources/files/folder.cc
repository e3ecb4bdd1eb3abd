#include "data/sources/files/folder.h"

#include <algorithm>
#include <set>

#include "core/notice.h"
#include "data/dataset.h"
#include "data/sources/layout.h"
#include "image/codecs/decode.h"
#include "io/file.h"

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

bool holds_image(const std::string& path) {
  if (!is_file(path)) return false;
  return sniff_format(first_bytes_of(path)).has_value();
}

// It stops at the first, so a folder of a million images costs one listing. Of files that are not named as
// images, only the first few are opened.
bool has_image_below(const std::string& folder, std::set<std::string>& visited) {
  constexpr int kFilesOpened = 3;
  if (!visited.insert(canonical_path(folder)).second) return false;
  std::vector<std::string> names = list_folder(folder);
  if (is_own_output(folder, names)) return false;
  std::erase_if(names, is_clutter);
  if (std::ranges::any_of(names, has_image_extension)) return true;
  int opened = 0;
  return std::ranges::any_of(names, [&](const std::string& name) {
    const std::string path = join_path(folder, name);
    if (is_folder(path)) return has_image_below(path, visited);
    try {
      return ++opened <= kFilesOpened && holds_image(path);
    } catch (const IoError&) {
      return true;  // whoever reads the folder reports it
    }
  });
}

}  // namespace

std::string Folder::below(const std::string& name) const { return join_path(path, name); }

Folder scan_folder(const std::string& path) {
  Folder folder = {path};
  for (const std::string& name : list_folder(path)) {
    const std::string entry = folder.below(name);
    if (is_clutter(name)) continue;
    if (has_image_extension(name)) {
      ++folder.images;
    } else if (!is_folder(entry)) {
      folder.other_files.push_back(name);
    } else if (!is_own_output(entry, list_folder(entry))) {
      folder.subfolders.push_back(name);
      std::set<std::string> visited = {canonical_path(path)};
      if (has_image_below(entry, visited)) folder.image_folders.push_back(name);
    }
  }
  return folder;
}

std::vector<std::string> data_subfolders(const std::string& folder) {
  std::vector<std::string> names = list_folder(folder);
  std::erase_if(names, [&](const std::string& name) {
    const std::string path = join_path(folder, name);
    return is_clutter(name) || !is_folder(path) || is_own_output(path, list_folder(path));
  });
  return names;
}

void collect_files(const std::string& folder, std::vector<std::string>& files, int64_t& passed_over) {
  Walk(folder, files, passed_over).visit(folder, list_folder(folder));
}

bool is_generic_name(std::string_view name) {
  constexpr std::string_view kWords[] = {"image",   "images",    "img",       "imgs",  "photos", "pictures",
                                         "jpeg",    "jpg",       "png",       "data",  "files",  "upload",
                                         "uploads", "media",     "part",      "batch", "chunk",  "folder",
                                         "unknown", "unlabeled", "unlabelled"};
  return std::ranges::any_of(words_of(name),
                             [&](const std::string& word) { return std::ranges::count(kWords, word) > 0; });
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
    passed_over += static_cast<int64_t>(std::erase_if(files, [](const std::string& file) {
      return is_pipe_or_device(file) || (!has_image_extension(file) && !holds_image(file));
    }));
    images.insert(images.end(), files.begin(), files.end());
  }
  if (passed_over > 0) notice("passed over {} files that are hidden or no images", passed_over);
  return images;
}

}  // namespace resnet
