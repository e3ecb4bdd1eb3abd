#include <charconv>
#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/cli/signals.h"
#include "app/commands/calibrate_output.h"
#include "app/commands/commands.h"
#include "app/compat/device_flags.h"
#include "core/error.h"
#include "settings/table.h"

namespace resnet {
namespace {

/// The number after the last equals sign, if that is all there is.
std::optional<double> share_in(std::string_view item) {
  const size_t equals = item.rfind('=');
  if (equals == std::string_view::npos) return std::nullopt;
  const std::string_view text = trim(item.substr(equals + 1));
  double share = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), share);
  return error == std::errc() && end == text.data() + text.size() ? std::optional(share) : std::nullopt;
}

/// From such as "rust=0.95,leaf miner=0.9". A name may hold commas too.
void add_goals(std::vector<ClassGoal>& goals, const char* flag, std::string_view text,
               std::optional<double> Goal::* measure) {
  while (!text.empty()) {
    size_t end = text.find(',');
    while (end != std::string_view::npos && !share_in(text.substr(0, end))) end = text.find(',', end + 1);
    const std::string_view item = text.substr(0, end);
    const double share = share_in(item).value_or(0);
    if (!(share > 0 && share < 1))
      fail_usage("--{} takes a class and a share above 0 and below 1, such as rust=0.95, not '{}'", flag,
                 item);
    ClassGoal& goal = goals.emplace_back(ClassGoal{std::string(item.substr(0, item.rfind('=')))});
    goal.goal.*measure = share;
    text.remove_prefix(std::min(item.size() + 1, text.size()));
  }
}

}  // namespace

int run_calibrate(Invocation& invocation) {
  constexpr double kSmallestShare = 1e-6, kLargestShare = 0.5;
  Flags& flags = invocation.flags;
  CalibrationRequest request = {.source = {.custom = invocation.custom}};
  EvaluateConfig& source = request.source;
  std::string recall, precision;
  bool undo = false;
  DeviceFlags device;
  flags.heading("Model");
  flags.add("model_dir", source.model_dir, "The folder of a run, or one checkpoint file.")
      .path()
      .alias("md")
      .required()
      .prominent();
  flags.add("checkpoint", source.checkpoint, "best, last or a step. By default, the one that `predict` uses.")
      .prominent();
  flags.heading("Calibration");
  flags.add("recall", recall, "Such as rust=0.95: find at least this share of a class. Repeat it for others.")
      .accumulates()
      .prominent();
  flags.add("precision", precision, "Such as rust=0.9: at least this share of those answers must be right.")
      .accumulates()
      .prominent();
  flags
      .add("unknown", request.unknown,
           "Such as 0.05: call images unknown if they are unlike the training images, at the cost of this "
           "share of real ones.")
      .range(kSmallestShare, kLargestShare)
      .prominent();
  flags.add("undo", undo, "Remove the model's calibration.").prominent();
  add_dtype_setting(flags, source.dtype);
  add_data_settings(flags, source);
  add_device_settings(flags, source);
  device.add_to(flags);
  flags.parse();
  device.apply(source);
  device.apply_project(source);
  add_goals(request.goals, "recall", recall, &Goal::recall);
  add_goals(request.goals, "precision", precision, &Goal::precision);
  if (undo && (!request.goals.empty() || request.unknown))
    fail_usage("--undo removes the calibration; give it alone");

  const Signals signals;
  ConsoleObserver console;
  const Host host = invocation.host({&console});
  if (undo) {
    const std::string path = undo_calibration(source, host);
    flags.json() ? print_json({{"path", path}}) : print_line(printable(path) + " has no calibration now.");
    return 0;
  }
  const CalibrationResult result = run_calibration(request, host);
  console.hide_progress();
  flags.json() ? print_json(calibration_json(result)) : print_calibration(result);
  return 0;
}

}  // namespace resnet
