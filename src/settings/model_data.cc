#include "settings/model_data.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "core/error.h"
#include "io/file.h"
#include "settings/options.h"
#include "settings/table.h"

namespace resnet {
namespace {

constexpr const char* kDataSources[] = {"data_dir",          "train_data_path", "eval_data_path",
                                        "train_csv",         "validation_csv",  "use_synthetic_data",
                                        "bigtable_instance", "test_csv"};

/// Whether every source that is named is the one that the model's run had.
bool names_own_data(SettingList& list, const Checkpoint& model) {
  return std::ranges::all_of(kDataSources, [&](const char* name) {
    const std::optional<std::string> given = list[name].text();
    if (!given) return true;
    const auto stored = model.settings.find(name);
    if (stored == model.settings.end()) return false;
    return given == stored->second || canonical_path(*given) == canonical_path(stored->second);
  });
}

void take_settings_of_run(EvaluateConfig& config, const Checkpoint& model, const Host& host) {
  SettingList list = settings_of(config);
  const auto take = [&](Setting& setting) {
    const auto stored = model.settings.find(setting.name());
    if (!setting.given() && stored != model.settings.end()) setting.set(stored->second);
  };
  for (const std::string& name : host.omitted_options) take(list[name]);
  if (std::ranges::any_of(kDataSources, [&](const char* name) { return list[name].given(); })) return;
  if (model.settings.empty() && !config.custom.input)
    fail_usage("--data_dir is required: the images to score the model on");
  SettingList data;
  add_data_settings(data, config);
  for (Setting& setting : data) take(setting);
}

/// Empty for an export, which has no progress.
std::string progress_entry(const Checkpoint& model, const std::string& key) {
  return model.progress.contains(key) ? model.progress.at(key) : "";
}

}  // namespace

ModelData find_model_data(EvaluateConfig& config, const Checkpoint& model, const Host& host) {
  if (config.task.value_or(model.task) != model.task)
    fail_usage("{}: was trained with --task {}; leave the flag out", model.path, model.task);
  config.task = model.task;
  take_settings_of_run(config, model, host);
  complete_from_environment(config);
  DataOptions options = data_options(config, config.custom);
  if (const ImageShape shape = model.preprocessing.shape(); shape.height == shape.width)
    options.image_size = shape.height;
  options.index_dir = config.model_dir.value_or("");
  SettingList list = settings_of(config);
  return {std::move(options),
          {.class_names = model.classes,
           .record = model.data_record,
           .is_on_own_data = names_own_data(list, model),
           .training_fingerprint = progress_entry(model, "data_fingerprint"),
           .validation_fingerprint = progress_entry(model, kValidationFingerprintKey),
           .deciding_splits = deciding_splits(model)}};
}

}  // namespace resnet
