#pragma once

#include "data/sources/files/folder.h"
#include "data/sources/lists/list.h"

/// Which of the files in a folder label its images.
namespace resnet {

/// By its name alone.
bool may_be_label_file(std::string_view name);
/// Whether any of the folder's files names images.
bool has_label_file(const Folder& folder, const DataRequest& request);

struct LabelFiles {
  /// One whose name gives no split is under Train.
  std::map<Split, ListContents> lists;
  /// Why a file that seems meant as the training list cannot be read. Empty if there is none.
  std::string refusal;
  /// Set if the files can be read in several ways: it shows them, and names the flag that picks one.
  std::string ambiguity;

  /// Throws the `ambiguity`, if there is one.
  void require_clear() const;
};

/// Where `folders_give_classes`, a file must be plainly meant as labels in order to win over them, and any
/// other that names images gets a notice. In the folder of one split, every list is of that split.
LabelFiles find_label_files(const Folder& folder, ListReader& reader, bool folders_give_classes,
                            std::optional<Split> split_of_folder = {});

}  // namespace resnet
