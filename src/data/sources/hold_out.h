#pragma once

#include "data/sources/contents.h"

/// A validation split for data that comes without one. Images are given by their content keys, with 0 for one
/// that cannot be used, so each keeps its side however the data is packed.
namespace resnet {

inline constexpr double kDefaultHoldOut = 0.1;

/// Which images are held out. Records their share in `contents`.
std::vector<bool> hold_out_for_training(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        Contents& contents);

/// Moves about `fraction` of the training split into the validation split, in place of any other, and records
/// the share. Where that would be no image, it takes a larger share; every class keeps some. Returns false,
/// and changes nothing, if no image can be spared.
bool hold_out_instead(const DataRequest& request, double fraction, Contents& contents);

/// Which images it is fair to score: the run's hold-out if it trained on this data, and else all.
/// `side_keys` are as a `DataSplit`'s.
std::vector<bool> choose_for_evaluation(const DataRequest& request, const std::vector<uint64_t>& keys,
                                        const std::vector<uint64_t>& side_keys, const std::string& origin);

}  // namespace resnet
