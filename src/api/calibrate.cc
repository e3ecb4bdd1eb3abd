#include "api/config_settings.h"
#include "api/hosted.h"
#include "api/public_errors.h"
#include "inspect/calibrate/calibrate_run.h"
#include "inspect/calibrate/goals.h"
#include "train/run/publish.h"

namespace resnet {

CalibrationResult calibrate(CalibrateConfig config, const Host& host) {
  settings_of(config).validate();
  validate_goals("recall", config.recall);
  validate_goals("precision", config.precision);
  return with_public_errors([&] {
    CalibrationResult result = run_calibration(config, host);
    refresh_report(result.path, as_evaluation(config), host);
    return result;
  });
}

CalibrationResult calibrate(const CalibrateConfig& config, const Controls& controls) {
  return calibrate(config, host_of(controls));
}

std::string undo_calibration(CalibrateConfig config, const Host& host) {
  settings_of(config).validate();
  if (!config.recall.empty() || !config.precision.empty() || config.unknown)
    fail_usage("--undo removes the calibration; give it alone");
  return with_public_errors([&] {
    const auto [path, had_one] = remove_calibration(config, host);
    if (had_one) refresh_report(path, as_evaluation(config), host);
    return path;
  });
}

std::string undo_calibration(const CalibrateConfig& config, const Controls& controls) {
  return undo_calibration(config, host_of(controls));
}

}  // namespace resnet
