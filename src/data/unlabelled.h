#pragma once

#include "data/dataset.h"

namespace resnet {

/// These files, all of one class.
DataSplit loose_images(std::vector<std::string> paths);

/// For work that needs no labels: the training and validation splits of any data. Of a folder or archive that
/// holds no sound data set, all the images are the training split.
Dataset open_images(const DataOptions& options);

/// The file of each row of a list, in its order, whether or not it has labels. One that is missing is kept,
/// for the caller to report. Throws Error if no column names images.
std::vector<std::string> images_listed_in(const std::string& list);

}  // namespace resnet
