#pragma once

#include "label/config.h"
#include "label/labels.h"
#include "runtime/names/class_list.h"

namespace resnet::label {

/// The images to label. They are numbered in a random order that goes by their names, so that the first few
/// are always a fair sample.
struct Collection {
  std::string folder;  ///< canonical
  /// Their paths, splits and groups, and the labels that they came with.
  std::vector<SheetRow> images;
  /// Rows of the sheet whose files are gone, or are not in the folder. They are saved again as they are.
  std::vector<SheetRow> absent;

  /// Below the folder.
  std::string_view name(int64_t image) const {
    return std::string_view(images[image].path)
        .substr(std::min(folder.size() + 1, images[image].path.size()));
  }
  DataSplit as_split() const;
};

/// --labels_csv, or else labels.csv among the images. Throws UsageError if no folder of images is named.
std::string sheet_path(const Config& config);

/// The labels are those of the sheet if it exists, and else the data's own. Throws Error if there is no
/// image.
Collection open_collection(const Config& config, const std::vector<NamedClass>& named);

/// With the `named` classes first.
Labels first_labels(const Collection& collection, const std::vector<NamedClass>& named, bool several);

}  // namespace resnet::label
