#include <algorithm>
#include <nlohmann/json.hpp>

#include "app/cli/console_observer.h"
#include "app/commands/commands.h"
#include "app/commands/info_comparison.h"
#include "app/compat/device_flags.h"
#include "app/version.h"
#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/machine.h"
#include "models/family.h"
#include "nn/network.h"
#include "runtime/open_model.h"
#include "settings/options.h"
#include "settings/table.h"

namespace resnet {
namespace {

void print_fact(std::string_view label, std::string_view value) {
  print_line(fmt::format("{:17}{}", label, printable(value)));
}

void print_machine(const DeviceOptions& options, bool json) {
  const std::vector<DeviceStatus> devices = list_devices(options);
  if (json) {
    OrderedJson built_with, entries;
    for (const auto& [name, present] : build_options()) built_with[lower_ascii(name)] = present;
    for (const auto& [name, available, detail] : devices)
      entries.push_back({{"name", name}, {"available", available}, {"detail", detail}});
    return print_json({{"version", version()},
                       {"commit", commit()},
                       {"built_with", built_with},
                       {"cores", available_cores()},
                       {"available_memory_bytes", available_memory()},
                       {"devices", entries}});
  }
  print_fact("Version", fmt::format("{}, commit {}", version(), commit()));
  print_fact("Build", describe_build());
  print_fact("Machine", fmt::format("{} cores, {} of memory available", available_cores(),
                                    format_bytes(available_memory())));
  for (const auto& [name, available, detail] : devices) {
    print_fact("Device " + name, (available ? "" : "not available: ") + detail);
  }
}

OrderedJson model_json(const Checkpoint& model) {
  const ImageShape input = model.preprocessing.shape();
  return {{"step", model.step},
          {"parameters", parameter_count(model.inference)},
          {"classes", model.classes.size()},
          {"weights_sha256", weights_sha256(model)},
          {"model", describe_model(model)},
          {"path", model.path},
          {"hub_source", model.hub_source.empty() ? OrderedJson() : OrderedJson(model.hub_source)},
          {"input_shape", {input.height, input.width, input.channels}},
          {"synthetic", trained_on_synthetic_data(model)},
          {"task", model.task},
          {"calibration", model.calibration.is_empty()
                              ? OrderedJson()
                              : OrderedJson::parse(serialize_calibration(model.calibration))},
          {"readout",
           model.readout.is_empty() ? OrderedJson() : OrderedJson::parse(serialize_readout(model.readout))},
          {"class_names", model.classes},
          {"settings", model.settings}};
}

void print_model(const Checkpoint& model, const std::string& model_dir) {
  constexpr size_t kNamesShown = 10;
  std::string names, steps;
  for (size_t i = 0; i < std::min(kNamesShown, model.classes.size()); ++i)
    names += (i == 0 ? "" : ", ") + model.classes[i];
  for (int64_t step : checkpoint_steps(model_dir))
    steps += fmt::format("{}{}", steps.empty() ? "" : ", ", step);
  if (model.progress.contains(kBestStepKey))
    steps += fmt::format(" (best: {})", model.progress.at(kBestStepKey));
  const ImageShape input = model.preprocessing.shape();
  print_fact("Model", describe_model(model));
  print_fact("File", model.path);
  if (!model.hub_source.empty()) print_fact("Hub source", model.hub_source);
  print_fact("Step", std::to_string(model.step));
  print_fact("Parameters", std::to_string(parameter_count(model.inference)));
  print_fact("Input", fmt::format("{} x {} x {}", input.height, input.width, input.channels));
  if (model.classes.empty()) names = "it has no classifier";
  print_fact("Classes", fmt::format("{}: {}{}", model.classes.size(), names,
                                    model.classes.size() > kNamesShown ? ", ..." : ""));
  if (model.task != kDefaultTask) print_fact("Task", model.task);
  if (!describe(model.readout).empty()) print_fact("Made with", describe(model.readout));
  if (!model.calibration.is_empty()) print_fact("Calibration", describe(model.calibration));
  if (model.settings.contains("recipe")) print_fact("Recipe", model.settings.at("recipe"));
  if (!checkpoint_steps(model_dir).empty()) print_fact("Checkpoints", steps);
  print_fact("Weights SHA-256", weights_sha256(model));
}

}  // namespace

int run_info(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ModelName model;
  DeviceConfig config;
  DeviceFlags device;
  add_model_settings(flags, model.model_dir, model.pretrained, model.checkpoint, model.test_input_size);
  add_device_settings(flags, config);
  device.add_to(flags);
  std::vector<std::string> runs;
  flags.positional("[RUN...]", runs);
  flags.parse();
  if (!runs.empty() && (model.model_dir || model.pretrained))
    fail_usage("name the runs as arguments or with a flag, not both");
  if (runs.size() == 1) model.model_dir = runs[0];
  ConsoleObserver console;
  const Monitor monitor(invocation.host({&console}));
  if (runs.size() > 1) {
    print_comparison(runs, model, monitor, flags.json());
    return 0;
  }
  if (!model.model_dir && !model.pretrained && !model.checkpoint && !model.test_input_size) {
    device.apply(config);
    print_machine(device_options(config, invocation.host()), flags.json());
    return 0;
  }
  const Checkpoint checkpoint = open_model(model, monitor);
  if (flags.json()) {
    print_json(model_json(checkpoint));
  } else {
    print_model(checkpoint, model.model_dir.value_or(""));
  }
  return 0;
}

}  // namespace resnet
