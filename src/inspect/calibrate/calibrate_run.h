#pragma once

#include "checkpoint/calibration.h"
#include "resnet/calibrate.h"
#include "runtime/host.h"

/// The work of `calibrate` and `undo_calibration`, for a config that is valid. Both throw Interrupted.
namespace resnet {

CalibrationResult run_calibration(const CalibrateConfig& config, const Host& host);

/// Returns the checkpoint's path.
std::string remove_calibration(const CalibrateConfig& config, const Host& host);

}  // namespace resnet
