#pragma once

#include "data/sources/contents.h"
#include "data/sources/files/image_file.h"

/// A validation split for files that come without one.
namespace resnet {

/// Takes it out of `files`, and records its share in `contents`.
ImageFiles hold_out_for_training(const DataRequest& request, ImageFiles& files, Contents& contents);

/// Of files that come with no split, those that it is fair to score.
ImageFiles choose_for_evaluation(const DataRequest& request, ImageFiles files, const std::string& origin);

}  // namespace resnet
