#pragma once

#include "data/sources/contents.h"

/// A validation split for data that comes without one. Images are given by their content keys, with 0 for one
/// that cannot be used, so each keeps its side however the data is packed.
namespace resnet {

/// Which images are held out. Records their share in `contents`.
std::vector<bool> hold_out_for_training(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        Contents& contents);

/// Which images it is fair to score: the run's hold-out if it trained on this data, and else all.
std::vector<bool> choose_for_evaluation(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        const std::string& origin);

}  // namespace resnet
