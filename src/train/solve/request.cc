#include "train/solve/request.h"

#include <algorithm>

#include "core/error.h"
#include "settings/table.h"

namespace resnet {
namespace {

/// Any other setting is about steps, so that a new one is never passed over in silence.
bool applies_to_solving(const Setting::Spec& setting) {
  constexpr std::string_view kHeadings[] = {"Run", "Data", "Bigtable", "Device", "Export"};
  constexpr std::string_view kNames[] = {
      "pretrained",       "fine_tune",   "recipe",          "max_model_mb",  "time_budget",
      "class_weights",    "seed",        "dtype",           "image_size",    "resize_mode",
      "max_bad_fraction", "random_flip", "eval_batch_size", "allow_changes", "clean",
      "classes",          "false_alarms"};
  return std::ranges::count(kHeadings, setting.heading) > 0 || std::ranges::count(kNames, setting.name) > 0;
}

/// What in the request only steps could honour, in words.
std::optional<std::string> need_for_steps(TrainConfig& config) {
  if (config.custom.function) return "a model function";
  if (config.custom.loss) return "a loss of the program's own";
  if (!config.custom.hooks.empty()) return "a hook";
  if (config.use_synthetic_data.value_or(false)) return "--use_synthetic_data";
  if (config.fine_tune == false) return "--nofine_tune";
  if (config.time_budget && config.pretrained.value_or(kAutoWeights) != kAutoWeights) return "--time_budget";
  if (config.recipe && !(config.recipe == "finetune" && config.fine_tune)) return "--recipe";
  SettingList list = settings_of(config);
  for (const Setting& setting : list) {
    if (setting.text() && !applies_to_solving(setting.spec()) && !list.is_option(setting.name()))
      return "--" + setting.name();
  }
  return std::nullopt;
}

}  // namespace

bool may_solve(TrainConfig config, const Origin& origin, int ranks) {
  const bool is_resumed = origin.kind == Origin::Kind::Resumed;
  const bool goes_on = is_resumed && was_solved(origin.checkpoint);
  const bool asks_to_choose = config.pretrained == kAutoWeights;
  const bool may_choose = asks_to_choose || (origin.kind == Origin::Kind::Scratch && !config.pretrained);
  std::optional<std::string> need = need_for_steps(config);
  if (ranks > 1) need = "a job of several ranks";
  if (const Task& task = task_of(config); task.remembers()) {
    if (config.pretrained == kNoWeights) need = "--pretrained none";
    if (need)
      fail_usage(
          "--task {} remembers what a pretrained network sees, and {} is for a run that takes steps; leave "
          "it out",
          task.name(), *need);
    return true;
  }
  if (goes_on && need) {
    fail_usage(
        "{}: holds a classifier that was solved, and {} is for a run that takes steps; use a new "
        "--model_dir, or --clean to start again",
        config.model_dir.value(), *need);
  }
  if (asks_to_choose && need) {
    fail_usage(
        "--pretrained auto solves a classifier, and {} is for a run that takes steps; leave one out, or name "
        "weights such as facebook/dinov2-small",
        *need);
  }
  if (config.max_model_mb && (!may_choose || need))
    fail_usage(
        "--max_model_mb limits what --pretrained auto chooses, and this run does not choose; leave it out");
  if (config.classes && (!may_choose || need))
    fail_usage("--classes gives --pretrained auto a start, and this run does not choose; leave it out");
  if (is_resumed) return goes_on;
  return !need && (may_choose || (origin.kind == Origin::Kind::Pretrained && config.fine_tune));
}

}  // namespace resnet
