#pragma once

#include <map>
#include <optional>
#include <string>
#include <vector>

#include "data/sources/contents.h"

namespace resnet {

/// In `Listing::classes`: what stands between an image's numbers, and the label of one that is good for where
/// it lies.
inline constexpr char kBetweenNumbers = ';';
inline constexpr const char* kGoodByPlace = "";

/// One split's files and their classes, as folders or a list give them. No file has been opened yet.
struct Listing {
  std::string origin;   ///< the folder or the list
  std::string reading;  ///< how its labels were found, such as "class folders"
  bool from_list = false;
  bool classes_are_folders = false;
  std::vector<std::string> paths;
  /// One for each path. An image with several labels is listed once for each, and one with none under "".
  std::vector<std::string> classes;
  std::vector<std::string> columns;  ///< the headings, if a list gives numbers
  /// If a list has a column of groups: its name, and a hash of each path's group, or 0.
  std::string group_column;
  std::vector<uint64_t> groups;
  /// The folder of each class that has one, even an empty one.
  std::map<std::string, std::string> class_folders;
  int64_t passed_over = 0;  ///< files that are no images
  int64_t unlabelled = 0;
  std::vector<Problem> problems;
};

struct Listings {
  /// Data that is not split is all under Train.
  std::map<Split, Listing> splits;
  /// Images without a label, beside those that the listings count.
  int64_t unlabelled = 0;
  bool validates_on_test = false;
};

/// Works out which folders or lists the request means, lists those that it needs, and says what it
/// understood.
Listings find_listings(const DataRequest& request);

/// Every file at any depth of each class folder, by `find_class_folders`.
Listing list_class_folders(const Folder& folder, const DataRequest& request);
/// For CLASS/train/ and CLASS/val/. Empty for any other layout.
std::map<Split, Listing> list_splits_within_classes(const Folder& root);

/// Every image at any depth, as good or as defective.
Listing list_in_one_condition(const Folder& folder, bool are_defective);

/// ImageNet's validation images, which come in one folder with their labels in a file nearby. Nothing if
/// there is no such file.
std::optional<Listing> list_flat_imagenet(const Folder& folder);

/// Images named like cat.12.jpg. Nothing unless all are: with any other mark than that dot, a camera's IMG_12
/// and DSC_13 would pass for classes.
std::optional<Listing> list_by_file_names(const Folder& folder, Split split);
/// For --label_pattern. Throws Error if an image does not fit it.
Listing list_by_pattern(const Folder& folder, const std::string& pattern);

}  // namespace resnet
