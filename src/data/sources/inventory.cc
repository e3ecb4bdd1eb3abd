#include "data/sources/inventory.h"

#include <fnmatch.h>

#include <algorithm>
#include <ranges>
#include <set>

#include "core/notice.h"
#include "data/dataset.h"
#include "data/sources/layout.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet {
namespace {

bool is_run_or_export(const std::string& path, const FolderEntries& entries) {
  const auto is_of_run = [](const std::string& name) {
    return name == kLockFile || name.ends_with(".safetensors") || name.starts_with("events.out.tfevents.");
  };
  const auto is_version = [&](const std::string& name) {
    const auto has = [&](const char* file) { return is_file(join_path(join_path(path, name), file)); };
    return name.find_first_not_of("0123456789") == std::string::npos &&
           (has("model.safetensors") || has("model.onnx") || has("saved_model.pb"));
  };
  return std::ranges::any_of(entries.files, is_of_run) || std::ranges::any_of(entries.folders, is_version);
}

/// A class may be called so too, but that holds no run.
bool is_folder_of_runs(const std::string& path, const FolderEntries& entries) {
  const auto is_run = [&](const std::string& name) {
    return is_run_or_export(join_path(path, name), list_entries(join_path(path, name)));
  };
  const bool is_emptied = entries.files.empty() && entries.folders.empty();
  return base_name(path) == kRunsFolder && (is_emptied || std::ranges::any_of(entries.folders, is_run));
}

bool illustrates_readme(const Folder& folder, const Folder& parent) {
  constexpr size_t kMostFigures = 3;
  const auto is_readme = [](const std::string& name) { return has_word(name, "readme"); };
  return folder.images.size() <= kMostFigures && is_among(lower_ascii(folder.name), "assets docs figures") &&
         std::ranges::any_of(parent.other_files, is_readme);
}

}  // namespace

Folder::Folder(Inventory& inventory, const std::string& path, const Folder* parent)
    : path(path), name(base_name(path)), inventory_(inventory), parent_(parent) {
  if (!parent && !is_folder(path)) return;
  real_path_ = join_path(canonical_path(path), "");
  FolderEntries entries = list_entries(path);
  // Nothing that we write is an image, so a folder that holds one is the user's.
  if (std::ranges::none_of(entries.files, has_image_extension)) {
    is_conversion_ =
        std::ranges::binary_search(entries.files, kConversionFile) && !conversion_state(path).empty();
    is_run_ = !is_conversion_ && (is_run_or_export(path, entries) || is_folder_of_runs(path, entries));
  }
  const auto is_passed_over = [&](const std::string& entry) {
    return is_clutter(entry) || inventory.ignores(*this, entry);
  };
  for (std::vector<std::string>* names : {&entries.files, &entries.folders})
    passed_over += static_cast<int64_t>(std::erase_if(*names, is_passed_over));
  for (std::string& file : entries.files)
    (has_image_extension(file) ? images : other_files).push_back(std::move(file));
  folder_names = std::move(entries.folders);
  if (parent != nullptr && illustrates_readme(*this, *parent))
    passed_over += std::ssize(std::exchange(images, {}));
}

std::string Folder::below(std::string_view entry) const { return join_path(path, entry); }

Folders Folder::subfolders(bool with_conversions) const {
  Folders folders;
  for (const std::string& entry : folder_names) {
    const Folder& inner = inventory_.at(below(entry), this);
    bool leads_up = false;
    for (const Folder* above = this; above != nullptr; above = above->parent_)
      leads_up |= above->real_path_.starts_with(inner.real_path_);
    if (!leads_up && !inner.is_run_ && (with_conversions || !inner.is_conversion_)) folders.push_back(&inner);
  }
  return folders;
}

Folders Folder::image_folders() const {
  Folders folders = subfolders();
  std::erase_if(folders, [](const Folder* folder) { return !folder->has_images(); });
  return folders;
}

bool Folder::any_in_tree(FunctionRef<bool(const Folder&)> test) const {
  std::set<std::string_view> visited;
  for (Folders waiting = {this}; !waiting.empty();) {
    const Folder& folder = *waiting.back();
    waiting.pop_back();
    if (!visited.insert(folder.real_path_).second) continue;
    if (test(folder)) return true;
    std::ranges::reverse_copy(folder.subfolders(), std::back_inserter(waiting));
  }
  return false;
}

Folders Folder::tree() const {
  Folders folders;
  any_in_tree([&](const Folder& folder) {
    folders.push_back(&folder);
    return false;
  });
  return folders;
}

// Of files that are not named as images, only the first few are opened.
bool Folder::has_images() const {
  return any_in_tree([](const Folder& folder) {
    constexpr int kFilesOpened = 3;
    const auto is_image = [&](const std::string& file) { return begins_like_image(folder.below(file)); };
    return !folder.images.empty() ||
           std::ranges::any_of(folder.other_files | std::views::take(kFilesOpened), is_image);
  });
}

int64_t Folder::count_images() const {
  int64_t count = 0;
  for (const Folder* folder : tree()) count += std::ssize(folder->images);
  return count;
}

std::vector<std::string> Folder::all_files() const {
  std::vector<std::string> paths;
  for (const Folder* folder : tree()) {
    const size_t first = paths.size();
    std::ranges::merge(folder->images, folder->other_files, std::back_inserter(paths));
    for (std::string& file : std::span(paths).subspan(first)) file = folder->below(file);
  }
  return paths;
}

Inventory::Inventory(std::string_view ignored) {
  for (const auto part : std::views::split(ignored, ',')) {
    const std::string pattern(part.begin(), part.end());
    ignored_.push_back(pattern.substr(0, pattern.find_last_not_of('/') + 1));
    if (pattern.find('/') != std::string::npos)
      ignored_.push_back(join_path(canonical_path(parent_path(pattern)), base_name(pattern)));
  }
}

const Folder& Inventory::at(const std::string& path, const Folder* parent) {
  return folders_.try_emplace(join_path(path, ""), *this, path, parent).first->second;
}

// A list may also name a hidden file.
bool Inventory::has_file(const std::string& path) {
  return std::ranges::binary_search(at(parent_path(path)).images, base_name(path)) || is_file(path);
}

std::string Inventory::identity(const std::string& path) {
  return at(parent_path(path)).real_path_ + base_name(path);
}

bool Inventory::ignores(const Folder& folder, std::string_view entry) const {
  return std::ranges::any_of(ignored_, [&](const std::string& pattern) {
    const std::string path =
        pattern.starts_with('/') ? join_path(folder.real_path_, entry) : folder.below(entry);
    for (size_t start = 0; start < path.size(); start = std::min(path.find('/', start), path.size()) + 1) {
      if (path.substr(start) == pattern || fnmatch(pattern.c_str(), &path[start], FNM_PATHNAME) == 0)
        return true;
    }
    return false;
  });
}

std::vector<std::string> find_images(const std::vector<std::string>& paths, std::string_view ignored) {
  Inventory inventory(ignored);
  std::vector<std::string> images;
  int64_t passed_over = 0;
  for (const std::string& path : paths) {
    if (!is_folder(path)) images.push_back(path);
    for (const Folder* folder : inventory.at(path).tree()) passed_over += folder->passed_over;
    for (std::string& file : inventory.at(path).all_files()) {
      if (has_image_extension(file) ? !is_pipe_or_device(file) : begins_like_image(file)) {
        images.push_back(std::move(file));
      } else {
        ++passed_over;
      }
    }
  }
  if (passed_over > 0) notice("passed over {} files that are hidden or no images", passed_over);
  return images;
}

}  // namespace resnet
