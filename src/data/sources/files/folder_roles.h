#pragma once

#include "data/sources/contents.h"

/// What a folder's subfolders stand for: a wrapping, splits, or classes.
namespace resnet {

/// The subfolder that has all of a folder's data, unless it is one class. Null if there is none.
const Folder* wrapped_by(const Folder& folder, const DataRequest& request);

struct SplitFolders {
  std::map<Split, const Folder*> chosen;
  /// The folders beside them that have class folders too, and are not read.
  Folders unused;
};
/// None is chosen if the subfolders are no splits. Throws Error if two could be the same one.
SplitFolders find_split_folders(const Folder& root, const DataRequest& request);

/// Whether, below any wrappings and splits, there are several folders with names that could be classes.
bool may_give_classes(const Folder& folder, const DataRequest& request);

/// Those at --class_level below `folder`. Without that flag, throws Error if another level could be meant.
Folders find_class_folders(const Folder& folder, const DataRequest& request);

std::vector<std::string> names_of(const Folders& folders);

}  // namespace resnet
