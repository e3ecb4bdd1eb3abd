#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "core/function_ref.h"

/// What lies in the data's folders, before anything is known of what it means. Every reader looks here, so a
/// folder is listed once, when the first of them needs it. For one thread.
namespace resnet {

class Folder;
class Inventory;
using Folders = std::vector<const Folder*>;

class Folder {
 public:
  Folder(Inventory& inventory, const std::string& path, const Folder* parent);

  std::string path, name;
  /// Sorted names, without clutter and what is ignored. Images are known by their extension.
  std::vector<std::string> images, other_files, folder_names;
  int64_t passed_over = 0;

  std::string below(std::string_view entry) const;
  /// Without links that lead back up, runs, exports and, unless asked for, what `convert` wrote.
  Folders subfolders(bool with_conversions = false) const;
  /// Those of them that have an image at some depth.
  Folders image_folders() const;
  /// It and all below it. One that several links lead to comes once.
  Folders tree() const;
  /// In the whole tree.
  bool has_images() const;
  int64_t count_images() const;
  std::vector<std::string> all_files() const;

 private:
  friend class Inventory;
  bool any_in_tree(FunctionRef<bool(const Folder&)> test) const;

  Inventory& inventory_;
  const Folder* parent_;
  std::string real_path_;  ///< ends with a slash
  bool is_run_ = false, is_conversion_ = false;
};

class Inventory {
 public:
  /// `ignored` is --ignore: paths or shell patterns, between commas. Each matches the end of a path.
  explicit Inventory(std::string_view ignored = {});

  /// Empty if there is no such folder.
  const Folder& at(const std::string& path, const Folder* parent = nullptr);
  bool has_file(const std::string& path);
  /// The same for a file under any spelling of its folder.
  std::string identity(const std::string& path);
  bool ignores_any() const { return !ignored_.empty(); }
  bool ignores(const Folder& folder, std::string_view entry) const;

 private:
  std::vector<std::string> ignored_;
  std::map<std::string, Folder> folders_;
};

}  // namespace resnet
