#pragma once

#include "data/sources/files/file_facts.h"
#include "data/sources/files/listing.h"

/// Which images are good, and which defective, for `TargetKind::Condition`.
namespace resnet {

/// For a folder that is not sorted into classes: whether its images are all defective, or all good. Nothing
/// if that cannot be told. `is_for_training` lets a folder of any other name be good.
std::optional<bool> is_all_defective(const Folder& folder, bool is_for_training);

/// Sets the one class in `contents`, and gives it to each file that is not good. Throws Error if it is not
/// clear which labels mean good.
void read_conditions(const DataRequest& request, FilesOfSplits& splits, Contents& contents);

}  // namespace resnet
