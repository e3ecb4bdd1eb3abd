#pragma once

#include "checkpoint/calibration.h"
#include "resnet/calibrate.h"
#include "runtime/host.h"

/// The work of `calibrate` and `undo_calibration`, for a config that is valid. Both throw Interrupted.
namespace resnet {

CalibrationResult run_calibration(const CalibrateConfig& config, const Host& host);

struct Removal {
  std::string path;  ///< of the checkpoint
  bool had_one = false;
};
Removal remove_calibration(const CalibrateConfig& config, const Host& host);

/// Its model, data and device: the data is found as `evaluate` finds it.
EvaluateConfig as_evaluation(const CalibrateConfig& config);

}  // namespace resnet
