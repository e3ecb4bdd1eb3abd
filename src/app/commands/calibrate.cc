#include <nlohmann/json.hpp>

#include "api/config_settings.h"
#include "api/hosted.h"
#include "app/cli/console_observer.h"
#include "app/cli/signals.h"
#include "app/commands/calibrate_output.h"
#include "app/commands/commands.h"
#include "app/compat/device_flags.h"
#include "inspect/calibrate/goals.h"

namespace resnet {

int run_calibrate(Invocation& invocation) {
  Flags& flags = invocation.flags;
  CalibrateConfig config = {.custom = invocation.custom};
  std::string recall, precision;
  bool undo = false;
  DeviceFlags device;
  add_checkpoint_settings(flags, config);
  flags.heading("Calibration");
  flags.add("recall", recall, "Such as rust=0.95: find at least this share of a class. Repeat it for others.")
      .accumulates()
      .prominent();
  flags.add("precision", precision, "Such as rust=0.9: at least this share of those answers must be right.")
      .accumulates()
      .prominent();
  add_unknown_setting(flags, config);
  flags.add("undo", undo, "Remove the model's calibration.").prominent();
  add_dtype_setting(flags, config.dtype);
  add_data_settings(flags, config);
  add_device_settings(flags, config);
  device.add_to(flags);
  flags.parse();
  device.apply(config);
  device.apply_project(config);
  config.recall = parse_goals("recall", recall);
  config.precision = parse_goals("precision", precision);

  const Signals signals;
  ConsoleObserver console;
  const Host host = invocation.host({&console});
  if (undo) {
    const std::string path = undo_calibration(config, host);
    flags.json() ? print_json({{"path", path}}) : print_line(printable(path) + " has no calibration now.");
    return 0;
  }
  const CalibrationResult result = calibrate(config, host);
  console.hide_progress();
  flags.json() ? print_json(calibration_json(result)) : print_calibration(result);
  return 0;
}

}  // namespace resnet
