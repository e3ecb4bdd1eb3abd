#pragma once

#include <optional>
#include <string>
#include <vector>

#include "resnet/calibration.h"
#include "resnet/config.h"
#include "resnet/observer.h"

/// What `resnet calibrate` does, as functions in the manner of train.h.
namespace resnet {

/// The least recall or precision that a class must have.
struct ClassGoal {
  std::string name;
  double share = 0;  ///< above 0 and below 1
};

/// With no data named, the model is calibrated on its run's own.
struct CalibrateConfig : DataConfig, DeviceConfig {
  std::optional<std::string> model_dir;   ///< required: a run, or one checkpoint
  std::optional<std::string> checkpoint;  ///< "best", "last" or a step
  /// Earlier classes have the first claim on an image, and those of `recall` come first.
  std::vector<ClassGoal> recall, precision;
  /// Call images unknown if they are unlike the training images, at the cost of this share of real ones.
  std::optional<double> unknown;
  std::optional<DType> dtype;  ///< empty means auto
  Model custom;                ///< only its `input` counts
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
/// If that fails the file is unchanged. Throws Stopped if it is asked to stop before it has begun to write.
CalibrationResult calibrate(const CalibrateConfig& config, const Controls& controls = {});

/// Removes the checkpoint's calibration, if it has one, and returns its path. The config must have no
/// `recall`, `precision` or `unknown`.
std::string undo_calibration(const CalibrateConfig& config, const Controls& controls = {});

}  // namespace resnet
