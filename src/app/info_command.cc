#include <algorithm>

#include "app/commands.h"
#include "app/console.h"
#include "app/device_flags.h"
#include "app/model_flags.h"
#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "core/machine.h"
#include "nn/network.h"
#include "train/model_facts.h"

namespace resnet {
namespace {

void print_fact(std::string_view label, std::string_view value) {
  print_line(fmt::format("{:17}{}", label, printable(value)));
}

void print_machine(const DeviceOptions& options, bool json) {
  const std::vector<DeviceStatus> devices = list_devices(options);
  JsonObject built_with;
  for (const auto& [name, present] : build_options()) built_with.boolean(lower_ascii(name), present);
  if (json) {
    std::vector<std::string> entries;
    entries.reserve(devices.size());
    for (const auto& [name, available, detail] : devices) {
      entries.push_back(
          JsonObject().text("name", name).boolean("available", available).text("detail", detail).str());
    }
    return print_line(JsonObject()
                          .text("version", version())
                          .text("commit", commit())
                          .raw("built_with", built_with.str())
                          .integer("cores", available_cores())
                          .integer("available_memory_bytes", available_memory())
                          .raw("devices", json_array(entries))
                          .str());
  }
  print_fact("Version", fmt::format("{}, commit {}", version(), commit()));
  print_fact("Build", describe_build());
  print_fact("Machine", fmt::format("{} cores, {} of memory available", available_cores(),
                                    format_bytes(available_memory())));
  for (const auto& [name, available, detail] : devices) {
    print_fact("Device " + name, (available ? "" : "not available: ") + detail);
  }
}

std::string model_json(const Checkpoint& model) {
  std::vector<std::string> names;
  std::ranges::transform(model.classes, std::back_inserter(names), json_string);
  JsonObject settings;
  for (const auto& [name, value] : model.settings) settings.text(name, value);
  const ImageShape input = model.preprocessing.shape();
  return JsonObject()
      .integer("step", model.step)
      .integer("parameters", parameter_count(model.inference))
      .integer("classes", std::ssize(model.classes))
      .text("weights_sha256", weights_sha256(model))
      .text("model", describe_model(model))
      .text("path", model.path)
      .raw("input_shape", fmt::format("[{}, {}, {}]", input.height, input.width, input.channels))
      .boolean("synthetic", trained_on_synthetic_data(model))
      .raw("class_names", json_array(names))
      .raw("settings", settings.str())
      .str();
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
  print_fact("Step", std::to_string(model.step));
  print_fact("Parameters", std::to_string(parameter_count(model.inference)));
  print_fact("Input", fmt::format("{} x {} x {}", input.height, input.width, input.channels));
  print_fact("Classes", fmt::format("{}: {}{}", model.classes.size(), names,
                                    model.classes.size() > kNamesShown ? ", ..." : ""));
  if (model.settings.contains("recipe")) print_fact("Recipe", model.settings.at("recipe"));
  if (!checkpoint_steps(model_dir).empty()) print_fact("Checkpoints", steps);
  print_fact("Weights SHA-256", weights_sha256(model));
}

}  // namespace

int run_info(Invocation& invocation) {
  Flags& flags = invocation.flags;
  ModelFlags model;
  DeviceFlags device;
  model.add_to(flags);
  device.add_to(flags);
  flags.parse();
  if (!model.given() && model.checkpoint.empty()) {
    print_machine(device.options(), flags.json());
    return 0;
  }
  const Checkpoint checkpoint = model.open();
  if (flags.json()) {
    print_line(model_json(checkpoint));
  } else {
    print_model(checkpoint, model.model_dir);
  }
  return 0;
}

}  // namespace resnet
