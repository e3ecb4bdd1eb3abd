#pragma once

#include "data/dataset.h"
#include "data/provenance.h"

/// Images that a model would be both trained and scored on. They are known by their content keys. What is
/// left out of a split is counted in its `leaked`, with a notice.
namespace resnet {

/// The keys of the validation and test images that are training images too, one for each such image.
std::vector<uint64_t> copied_from_training(const Dataset& dataset);

/// Leaves those out.
void leave_out_copies(Dataset& dataset);

/// Leaves out the test images that took part in a choice as images of `validation`. If all did, they stay,
/// and the split is marked instead.
void leave_out_shared(DataSplit& test, const DataSplit& validation);

/// For each of `keys`, whether one of the runs was trained on it. Where a run's record is incomplete and
/// these look like its images, any that it did not hold out is taken to be one.
std::vector<bool> trained_earlier(const std::vector<uint64_t>& keys, const std::vector<TrainedImages>& runs);

/// Leaves out what the runs behind a model's pretrained weights were trained on, by `trained_earlier`.
void leave_out_pretraining(DataSplit& split, const std::vector<TrainedImages>& runs);

/// Leaves out what a run's own `stages` were trained on, and says so if their records are too short to tell.
/// In the run's own data, whose copies it found in training, only the listed images count.
void leave_out_trained(DataSplit& split, const std::vector<TrainedImages>& stages, bool is_own_data);

}  // namespace resnet
