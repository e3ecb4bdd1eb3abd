#pragma once

#include "data/dataset.h"
#include "data/provenance.h"

/// Images that a model would be both trained and scored on. They are known by their content keys.
namespace resnet {

/// Posts a notice for each split that shares files with an earlier one.
void report_shared_files(const Dataset& dataset);

/// For each of `keys`, whether one of the runs was trained on it. Where a run's record is incomplete and
/// these look like its images, any that it did not hold out is taken to be one.
std::vector<bool> trained_earlier(const std::vector<uint64_t>& keys, const std::vector<TrainedImages>& runs);

/// `split` without the images that the runs were trained on, with a notice if there are any.
DataSplit without_trained(const DataSplit& split, Split which, const std::vector<TrainedImages>& runs);

/// Posts a notice if the model was trained on images that it is about to be scored on, or if its record is
/// too short to tell.
void report_trained(const DataSplit& split, const Provenance& model);

}  // namespace resnet
