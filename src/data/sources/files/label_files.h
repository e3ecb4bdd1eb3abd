#pragma once

#include "data/sources/lists/list.h"

namespace resnet {

struct LabelFiles {
  /// One whose name gives no split is under Train.
  std::map<Split, ListContents> lists;
  /// Why a file that seems meant as the training list cannot be read. Empty if there is none.
  std::string refusal;
};

/// Which files label a folder's images, of those in it and in its subfolders without images. Where the
/// folders may give classes, a file must be plainly meant as labels in order to win over them. In the folder
/// of one split, every list is of that split. Throws Error if the files can be read in several ways.
LabelFiles find_label_files(const Folder& folder, ListReader& reader, const DataRequest& request,
                            std::optional<Split> split_of_folder = {});

}  // namespace resnet
