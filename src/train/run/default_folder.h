#pragma once

#include <string>
#include <vector>

#include "resnet/config.h"

/// Where a run goes when no --model_dir is given.
namespace resnet {

/// Such as runs/photos: the folder that holds this program's run on this data, or else a free one that is
/// named after the data. Creates nothing. Throws UsageError if no data is named.
std::string default_model_dir(const TrainConfig& config);

/// The folders under runs/ that hold a model.
std::vector<std::string> runs_in_default_place();

}  // namespace resnet
