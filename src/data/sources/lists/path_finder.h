#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/inventory.h"
#include "resnet/split.h"

namespace resnet {

/// The images below one folder, in the order of a hash of their names without an extension.
struct IndexedImage {
  uint64_t hash;
  const Folder* folder;
  const std::string* name;
};
using ImageIndex = std::vector<IndexedImage>;
/// By folder. Each is made when it is first needed.
using ImageIndexes = std::map<std::string, ImageIndex>;

/// The split that the first folder of `path` below `root` is named for.
std::optional<Split> split_of_place(const std::string& path, const std::string& root);

/// Finds the files that a list's cells mean. A cell may be a path from another system, with other slashes,
/// letter case or accents. Where most are no paths from here, it searches: for ids without an extension,
/// names without their folder, and paths with a beginning of another machine's. One rule serves a whole list,
/// so that a file that is missing is not taken for its namesake elsewhere.
class PathFinder {
 public:
  /// Paths are relative to the first of `bases` that has them.
  PathFinder(std::vector<std::string> bases, Inventory& inventory, ImageIndexes& indexes);

  /// How many different files the cells name as they stand.
  int64_t count_paths(const std::vector<std::string>& cells);
  /// How many a search finds.
  int64_t count_found_by_search(const std::vector<std::string>& cells);
  /// Settles how cells like these are read from here on.
  void learn(const std::vector<std::string>& cells);
  bool searches() const { return rule_.has_value(); }

  /// `split` and `label` are the row's, and choose among files of one name. Throws Error if they do not.
  std::optional<std::string> find(const std::string& cell, Split split, const std::string& label);
  /// Whether `find` has a file for it, or several.
  bool names_a_file(const std::string& cell);
  /// The images that a search for the name alone finds, narrowed by as many of its folders as fit.
  std::vector<std::string> namesakes(const std::string& cell);
  /// Whether --ignore names the file, or a folder of it below the bases.
  bool ignores(const std::string& path);
  /// Where a file that is missing would be expected.
  std::string expected(const std::string& cell) const;

 private:
  struct SearchRule {
    size_t dropped_folders = 0;  ///< from the beginning of each cell
    int64_t found = 0;
    /// The same names stand in the folders of several splits.
    bool names_repeat = false;
  };

  std::optional<std::string> find_path(const std::string& cell);
  std::optional<std::string> find_loosely(const std::string& base, std::string_view rest);
  std::string only_match(const std::string& folder, std::string_view name);

  const ImageIndex& index();
  std::vector<std::string> search(const std::string& cell, size_t dropped_folders);
  SearchRule best_rule(const std::vector<std::string>& cells);

  std::vector<std::string> bases_;
  Inventory& inventory_;
  ImageIndexes& indexes_;
  std::string indexed_folder_;
  std::optional<SearchRule> rule_;
  std::map<std::string, std::multimap<std::string, std::string>> spellings_;
};

}  // namespace resnet
