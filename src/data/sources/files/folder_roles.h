#pragma once

#include "data/sources/files/folder.h"
#include "data/sources/files/listing.h"

/// What a folder's subfolders stand for: a wrapping, splits, or classes.
namespace resnet {

/// `folder`, or the one further down that it only wraps.
Folder unwrapped(Folder folder, const DataRequest& request);
/// The folder of class folders that has all of this one's images, if there is one.
std::optional<Folder> wrapped_class_folders(const Folder& folder);
/// `unwrapped` for one level of a split's folder, in which a lone folder such as "images" is no class either.
std::optional<std::string> wrapped_in_split(const Folder& folder, const DataRequest& request);

struct SplitFolders {
  std::map<Split, std::string> names;
  /// The folders beside them that have class folders too, and are not read.
  std::vector<std::string> unused;
  bool hold_class_folders = false;

  bool empty() const { return names.empty(); }
};
/// Empty if the subfolders are no splits. Throws Error if two could be the same one.
SplitFolders find_split_folders(const Folder& root, const DataRequest& request);

/// Whether there are several folders of images, with names that could be those of classes.
bool may_be_class_folders(const Folder& folder);
/// Its subfolders, less one that repeats the whole. Says so if they look like something else than classes.
std::vector<std::string> class_folders_of(const Folder& folder);

/// For CLASS/train/ and CLASS/val/. Nothing for any other layout.
std::optional<std::map<Split, Listing>> list_splits_within_classes(const Folder& root);

/// The images below `root` that are in none of `lists`, nor below one of `skipped_folders`.
int64_t count_unlisted_images(const std::string& root, const std::vector<std::string>& skipped_folders,
                              const std::vector<const std::vector<std::string>*>& lists);

}  // namespace resnet
