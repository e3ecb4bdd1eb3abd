#pragma once

#include "checkpoint/calibration.h"
#include "inspect/calibrate/thresholds.h"
#include "resnet/config.h"
#include "runtime/host.h"

namespace resnet {

struct ClassGoal {
  std::string name;
  Goal goal;
};

struct CalibrationRequest {
  /// The model, its data and the device.
  EvaluateConfig source;
  /// A class may come twice, for its recall and its precision. Earlier ones have the first claim on an image.
  std::vector<ClassGoal> goals;
  /// The share of validation images that may be called unknown.
  std::optional<double> unknown;
};

struct CalibratedScores {
  Split split = Split::Validation;
  Evaluation before, after;  ///< `before` is with no calibration at all
};

struct CalibrationResult {
  std::string path;  ///< of the checkpoint
  Calibration calibration;
  std::vector<CalibratedScores> scores;  ///< on the validation split, and on any test split
};

/// Fits a calibration on the validation split, and stores it in the checkpoint in place of any other.
/// If that fails, the file is unchanged. Throws Interrupted.
CalibrationResult run_calibration(CalibrationRequest request, const Host& host);

/// Removes a checkpoint's calibration, if it has one, and returns its path.
std::string undo_calibration(const EvaluateConfig& source, const Host& host);

}  // namespace resnet
