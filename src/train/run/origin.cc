#include "train/run/origin.h"

#include <fmt/format.h>

#include "checkpoint/model_dir.h"
#include "checkpoint/run_record.h"
#include "core/error.h"
#include "core/notice.h"
#include "graph/quantization.h"
#include "io/file.h"
#include "models/import/pretrained.h"
#include "report/summary.h"
#include "runtime/open_model.h"
#include "settings/options.h"
#include "settings/table.h"
#include "train/config/task_settings.h"
#include "train/loop/run_state.h"
#include "train/run/default_folder.h"
#include "train/solve/request.h"

namespace resnet {
namespace {

/// The model's defaults that a run records, or else those that it does not.
std::map<std::string, std::string> defaults_of(const TrainConfig& config, SettingList& list, bool recorded) {
  std::map<std::string, std::string> defaults = config.custom.defaults;
  std::erase_if(defaults, [&](const auto& entry) {
    const Setting& setting = list[entry.first];
    const bool is_length = setting.name() == "train_steps" || setting.name() == "train_epochs";
    const bool is_recorded = setting.spec().rerun != Rerun::Forgets;
    return is_recorded != recorded || (is_length && config.time_budget);
  });
  return defaults;
}

/// An option's variable always has a value. Unless the user left it out, that value counts as asked for.
SettingList settings_with_options_given(TrainConfig& config, const Host& host) {
  SettingList list = settings_of(config);
  for (const Option& option : config.custom.options) {
    if (!host.omitted_options.contains(option.name)) list[option.name].mark_given();
  }
  return list;
}

void require_one_rate(const TrainRequest& request) {
  const bool one_is_derived =
      request.derived.contains("learning_rate") || request.derived.contains("base_learning_rate");
  if (one_is_derived || request.config.optimizer == "lars" || rates_agree(request.config)) return;
  fail_usage("give --learning_rate or --base_learning_rate, not both");
}

/// Weights on this machine are known by their content, which may have moved or been replaced.
bool began_from(const std::string& pretrained, const Checkpoint& run, const Monitor& monitor) {
  if (canonical_path(pretrained) == canonical_path(parent_path(run.path))) return true;
  const auto stored = run.settings.find("pretrained");
  if (stored == run.settings.end()) return pretrained == kNoWeights;
  if (!names_weights(pretrained) || !names_weights(stored->second)) return pretrained == stored->second;
  const std::string digest = decode_run_state(run).pretrained_digest;
  if (digest.empty() || !file_info(pretrained))
    return canonical_path(pretrained) == canonical_path(stored->second);
  return weights_sha256(open_model({.pretrained = pretrained}, monitor)) == digest;
}

void require_same_start(const TrainConfig& config, const Checkpoint& run, const Monitor& monitor) {
  if (!config.pretrained) return;
  if (began_from(*config.pretrained, run, monitor)) {
    if (names_weights(*config.pretrained))
      notice("{} exists, so the run resumes and --pretrained is not loaded.", run.path);
    return;
  }
  const auto stored = run.settings.find("pretrained");
  fail(
      "{}: holds a run that began from {}, and not from {}. Use a new --model_dir, "
      "pass --clean to delete that run and start again, or leave --pretrained out to resume it",
      config.model_dir.value(), stored == run.settings.end() ? "random weights" : stored->second,
      fmt::format(
          fmt::runtime(names_weights(*config.pretrained) ? "the weights that {} has now" : "--pretrained {}"),
          *config.pretrained));
}

/// Returns the changes to the run's settings, in words.
std::string take_over_run(TrainRequest& request, SettingList& list, const Checkpoint& checkpoint) {
  TrainConfig& config = request.config;
  list["pretrained"].clear();
  const Inheritance inheritance = inherit(list, request.derived, stored_settings(checkpoint));
  if (inheritance.changes.empty()) return "";
  const Task &before = task_named(checkpoint.task), &now = task_of(config);
  if (&before != &now && (before.measures() || now.measures()))
    fail("{}: holds a run of --task {}; use a new --model_dir, or --clean to start again",
         config.model_dir.value(), before.name());
  std::string changes = fmt::to_string(fmt::join(inheritance.changes, "; "));
  // A solved run starts anew, and keeps its earlier model.
  if (!config.allow_changes.value_or(false) && !was_solved(checkpoint)) {
    fail(
        "{}: holds a run with other settings: {}. Leave those flags out to resume, pass --allow_changes to "
        "resume with them, or use a new --model_dir",
        config.model_dir.value(), changes);
  }
  notice("Changed: {}.", changes);
  if (!inheritance.note.empty()) post_notice(inheritance.note);
  return changes;
}

void require_spared_by_clean(const Checkpoint& pretrained, const std::string& folder) {
  for (const int64_t step : checkpoint_steps(folder)) {
    if (canonical_path(checkpoint_path(folder, step)) != canonical_path(pretrained.path)) continue;
    fail_usage("{}: --clean would delete the weights that --pretrained names; use a new --model_dir",
               pretrained.path);
  }
}

}  // namespace

void validate_request(TrainRequest& request) {
  TrainConfig& config = request.config;
  SettingList list = settings_of(config);
  take_defaults(list, defaults_of(config, list, /*recorded=*/false));
  list.validate();
  if (!config.model_dir) config.model_dir = default_model_dir(config);
  if (config.mode == "eval") fail_usage("--mode eval trains nothing; call `evaluate` instead");
  if (config.pretrained == "") fail_usage("--pretrained is empty; name weights, or leave it out");
  require_one_rate(request);
  require_distinct_metrics(config.custom);
  require_one_source(config, config.custom);
}

Origin find_origin(TrainRequest& request, const Host& host, const Monitor& monitor) {
  TrainConfig& config = request.config;
  SettingList list = settings_with_options_given(config, host);
  const std::string& folder = config.model_dir.value();
  const bool starts_again = config.clean.value_or(false);
  if (std::optional<Checkpoint> newest = starts_again ? std::nullopt : newest_checkpoint(folder)) {
    require_same_start(config, *newest, monitor);
    std::string changes = take_over_run(request, list, *newest);
    require_suits_task(config);
    const std::optional<int64_t> model = declared_model(folder, newest->step);
    return {Origin::Kind::Resumed, std::move(*newest), model, std::move(changes)};
  }
  if (request.asks_for_auto_dtype) list["dtype"].mark_given();
  take_defaults(list, defaults_of(config, list, /*recorded=*/true));
  request.asks_for_auto_dtype = list["dtype"].given() && !config.dtype;  // a model's default may say so too
  require_suits_task(config);
  if (!config.pretrained && !starts_again && is_folder(folder) && holds_foreign_weights(folder)) {
    notice("{} holds another program's weights; the run starts from them, and leaves their files alone.",
           folder);
    config.pretrained = folder;
  }
  if (!config.pretrained || !names_weights(*config.pretrained)) return {};
  Checkpoint pretrained = open_model({.pretrained = config.pretrained}, monitor);
  if (starts_again) require_spared_by_clean(pretrained, folder);
  if (pretrained.readout.alarm) require_features(pretrained, "--pretrained");
  if (is_quantized(pretrained.inference))
    fail("{}: is in int8, which cannot be trained; start from the float model", pretrained.path);
  return {Origin::Kind::Pretrained, std::move(pretrained)};
}

}  // namespace resnet
