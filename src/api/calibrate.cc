#include "api/config_settings.h"
#include "api/hosted.h"
#include "api/public_errors.h"
#include "inspect/calibrate/calibrate_run.h"
#include "inspect/calibrate/goals.h"

namespace resnet {

CalibrationResult calibrate(CalibrateConfig config, const Host& host) {
  settings_of(config).validate();
  validate_goals("recall", config.recall);
  validate_goals("precision", config.precision);
  return with_public_errors([&] { return run_calibration(config, host); });
}

CalibrationResult calibrate(const CalibrateConfig& config, const Controls& controls) {
  return calibrate(config, host_of(controls));
}

std::string undo_calibration(CalibrateConfig config, const Host& host) {
  settings_of(config).validate();
  if (!config.recall.empty() || !config.precision.empty() || config.unknown)
    fail_usage("--undo removes the calibration; give it alone");
  return with_public_errors([&] { return remove_calibration(config, host); });
}

std::string undo_calibration(const CalibrateConfig& config, const Controls& controls) {
  return undo_calibration(config, host_of(controls));
}

}  // namespace resnet
