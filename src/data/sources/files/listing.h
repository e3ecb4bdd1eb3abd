#pragma once

#include <optional>
#include <string>
#include <vector>

#include "data/sources/contents.h"

namespace resnet {

/// One split's files and their classes, as folders or a list give them. No file has been opened yet.
struct Listing {
  std::string origin;  ///< the folder or the list
  bool from_list = false;
  std::vector<std::string> paths;
  std::vector<std::string> classes;  ///< one for each path
  /// The class folders, empty ones too.
  std::vector<std::string> class_folders;
  int64_t passed_over = 0;
  std::vector<Problem> problems;
};

struct Listings {
  std::optional<Listing> train;  ///< all there is, if the data is not split
  std::optional<Listing> validation;
};
/// Works out which folders or lists the request means, and lists those that it needs.
Listings find_listings(const DataRequest& request);

/// Every file at any depth below each folder in `folder`.
Listing list_class_folders(const std::string& folder);

/// A CSV list of paths and labels. A path is relative to the list, or failing that to `other_base`.
Listing read_list(const std::string& path, const std::string& other_base);

/// ImageNet's validation images, which come in one folder with their labels in a file nearby. Nothing if
/// there is no such file.
std::optional<Listing> list_flat_imagenet(const std::string& folder);

/// The folders in `folder` that are neither clutter nor our own output.
std::vector<std::string> data_subfolders(const std::string& folder);

}  // namespace resnet
