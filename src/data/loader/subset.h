#pragma once

#include <string>
#include <vector>

#include "data/loader/loader.h"

namespace resnet {

/// About `wanted` examples of `split`, in order, in which the classes keep their shares.
DataSplit stratified_sample(const DataSplit& split, int64_t wanted, int64_t classes, uint64_t seed);

bool any_is_decodable(const DataSplit& split, const Preprocessing& preprocessing);

/// The loader's limits on unusable training examples, for a pass that has been through all of `split` and
/// found only those of `usable` sound. Throws Error if too many are lost, or a whole class.
void require_enough_usable(const DataSplit& split, const std::vector<int64_t>& usable,
                           const std::vector<std::string>& classes, double max_bad_fraction);

}  // namespace resnet
