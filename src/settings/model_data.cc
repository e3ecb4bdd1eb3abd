#include "settings/model_data.h"

#include <algorithm>

#include "checkpoint/model_dir.h"
#include "core/context.h"
#include "core/error.h"
#include "io/file.h"
#include "runtime/precision.h"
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
  take(list["good_class"]);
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

/// All of the data, as a run that holds nothing out finds it. Nothing if it is other data, and not for
/// training.
std::optional<Dataset> open_whole(DataOptions options, const ScoredModel& model) {
  options.config.validation_fraction = 0;
  const ContextScope quiet({.cache_dir = current_context().cache_dir});
  try {
    return open_training_data(options, {model.record, /*is_resumed=*/true});
  } catch (const Error&) {
    if (model.is_on_own_data) throw;
    return std::nullopt;
  }
}

void require_same_pixels(const DataOptions& options, const Checkpoint& model) {
  const PixelRules& rules = model.preprocessing.pixel_rules;
  if (options.pixel_range && options.pixel_range != rules.range)
    refuse_for_stored_answers("--pixel_range", model);
  if (!options.bands.empty() && options.bands != rules.bands) refuse_for_stored_answers("--bands", model);
}

}  // namespace

std::optional<DataSplit> ModelData::open_cross_validated(const Checkpoint& trained,
                                                         std::optional<Split> split) const {
  if (!trained.out_of_fold || split.value_or(Split::Validation) != Split::Validation) return std::nullopt;
  std::optional<Dataset> data = open_whole(options, model);
  if (!data) return std::nullopt;
  const bool is_lone_test = data->validation.role == Split::Test;
  const bool has_other_images = !data->validation.empty() && (!is_lone_test || !split);
  if (has_other_images) return std::nullopt;
  if (data->train.fingerprint != trained.out_of_fold->fingerprint || data->class_names != trained.classes) {
    if (!model.is_on_own_data) return std::nullopt;
    fail(
        "{}: the training images or their labels have changed since they were cross-validated; run `resnet "
        "train` again, or name other images with --data_dir",
        trained.path);
  }
  require_same_pixels(options, trained);
  data->train.helped_choose = model.deciding_splits.contains(unordered_fingerprint(data->train));
  return std::move(data->train);
}

Preprocessing preprocessing_for(const DataOptions& options, const CheckpointInfo& model) {
  Preprocessing preprocessing = model.preprocessing;
  if (options.pixel_range) preprocessing.pixel_rules.range = options.pixel_range;
  if (!options.bands.empty()) preprocessing.pixel_rules.bands = options.bands;
  return preprocessing;
}

void require_type_of_answers(std::optional<DType> asked, const Checkpoint& model) {
  if (asked.value_or(model.scored_dtype) != model.scored_dtype)
    refuse_for_stored_answers("--dtype " + compute_type_name(asked.value()), model);
}

void refuse_for_stored_answers(std::string_view flag, const Checkpoint& model) {
  fail_usage(
      "{}: was trained on all of these images, so {} cannot apply to their answers, which are stored from "
      "cross-validation; leave it out, or name other images with --data_dir",
      model.path, flag);
}

ModelData find_model_data(EvaluateConfig& config, const Checkpoint& model, const Host& host) {
  if (config.task.value_or(model.task) != model.task)
    fail_usage("{}: was trained with --task {}; leave the flag out", model.path, model.task);
  config.task = model.task;
  take_settings_of_run(config, model, host);
  complete_from_environment(config);
  SettingList list = settings_of(config);
  const bool is_on_own_data = names_own_data(list, model);
  if (model.out_of_fold && is_on_own_data) config.validation_fraction = 0;  // it was fitted to them all
  DataOptions options = data_options(config, config.custom);
  if (const ImageShape shape = model.preprocessing.shape(); shape.height == shape.width)
    options.image_size = shape.height;
  options.index_dir = config.model_dir.value_or("");
  return {std::move(options),
          {.class_names = model.classes,
           .record = model.data_record,
           .is_on_own_data = is_on_own_data,
           .training_fingerprint = progress_entry(model, "data_fingerprint"),
           .validation_fingerprint = progress_entry(model, kValidationFingerprintKey),
           .deciding_splits = deciding_splits(model),
           .is_from_names = config.classes.has_value()}};
}

}  // namespace resnet
