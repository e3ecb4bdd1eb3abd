// Format 4 states everything. Formats 1 to 3 left out whatever had its usual value, and kept some facts
// only among the settings.
#include "upgrade/checkpoint_metadata.h"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "io/text.h"

namespace resnet {
namespace {

using Metadata = std::map<std::string, std::string>;

/// Refuses deep nesting, which would overflow the stack when the result is written out again.
Json parse_stored(const std::string& text) {
  constexpr int kDeepest = 4;
  return Json::parse(text, [](int depth, Json::parse_event_t /*event*/, const Json& /*parsed*/) {
    if (depth > kDeepest) fail("its metadata is nested too deeply");
    return true;
  });
}

// Version 1 is version 2 with none of the keys of the pixel rules.
std::string upgrade_preprocessing(const std::string& text) {
  Json preprocessing = parse_stored(text);
  if (preprocessing.at("version") == 1) preprocessing["version"] = 2;
  return preprocessing.dump();
}

std::string upgrade_progress(const std::string& text) {
  Json progress = parse_stored(text);
  if (progress.contains("base_preprocessing"))
    progress["base_preprocessing"] = upgrade_preprocessing(progress.at("base_preprocessing"));
  // The first release compared steps by top-1 alone.
  if (progress.contains("best_top1")) {
    progress["best_metric"] = "top1";
    progress["best_score"] = progress.at("best_top1");
    progress["evaluated_score"] = progress.at("evaluated_top1");
  }
  progress.erase("best_top1");
  progress.erase("suited_recipe");
  return progress.dump();
}

// The first release did not record which settings it had derived. All count as asked for, but those that
// would contradict a new batch size or depth.
std::string derived_settings_of_first_release(const Json& settings) {
  Json derived = Json::array();
  for (const char* name : {"micro_batch_size", "stages"}) {
    if (settings.contains(name)) derived.push_back(name);
  }
  if (settings.contains("base_learning_rate")) derived.push_back("learning_rate");
  return derived.dump();
}

void take_facts_from_settings(Metadata& metadata, const Json& settings) {
  const auto is_on = [&](const char* name) { return settings.contains(name) && settings.at(name) == "true"; };
  const bool is_serving_file = metadata["progress"] == "{}";
  // Published weights have no settings, and were nearly all trained with flips.
  const bool is_published = metadata["step"] == "0" && !settings.contains("random_flip");
  metadata["horizontal_flip"] = fmt::to_string(is_published || is_on("random_flip"));
  metadata["vertical_flip"] = fmt::to_string(is_on("vertical_flip"));
  metadata["quarter_turns"] = fmt::to_string(is_on("quarter_turns"));
  metadata["synthetic"] = fmt::to_string(is_on("use_synthetic_data"));
  metadata["predict_takes_bytes"] = fmt::to_string(is_serving_file && is_on("image_bytes_as_serving_input"));
  if (is_serving_file) metadata["settings"] = "{}";
}

// A run's choices and its calibration went by its validation split, unless the user named other images.
void name_deciding_splits(Metadata& metadata, const Json& settings) {
  const std::string validation = parse_stored(metadata["progress"]).value("validation_fingerprint", "");
  const bool compared_steps = settings.value("fallback", "") == "true" || settings.contains("best_metric") ||
                              settings.contains("stop_threshold") ||
                              settings.value("early_stopping_patience", "0") != "0";
  if (compared_steps) metadata["chosen_on"] = validation;
  if (metadata.contains("calibration")) metadata["calibrated_on"] = validation;
}

// The speedrun trained at one size. With none named, it would now begin at a smaller one.
void keep_one_size(Metadata& metadata) {
  Json settings = parse_stored(metadata["settings"]);
  if (settings.value("recipe", "") != "speedrun" || settings.value("fine_tune", "") == "true") return;
  if (settings.contains("progressive_sizes") || !settings.contains("image_size")) return;
  settings["progressive_sizes"] = settings.at("image_size");
  metadata["settings"] = settings.dump();
  Json derived = parse_stored(metadata["derived_settings"]);
  derived.push_back("progressive_sizes");
  metadata["derived_settings"] = derived.dump();
}

void upgrade_to_format_4(Metadata& metadata) {
  const Json settings = parse_stored(metadata["settings"]);
  take_facts_from_settings(metadata, settings);
  name_deciding_splits(metadata, settings);
  metadata["preprocessing"] = upgrade_preprocessing(metadata["preprocessing"]);
  metadata["progress"] = upgrade_progress(metadata["progress"]);
  metadata.try_emplace("derived_settings", derived_settings_of_first_release(settings));
  keep_one_size(metadata);
  metadata.try_emplace("task", "multiclass");
  metadata.try_emplace("scored_dtype", "F32");
  metadata["resnet_format_version"] = "4";
}

}  // namespace

Metadata upgrade_checkpoint_metadata(Metadata metadata) {
  if (parse_integer(metadata["resnet_format_version"]) < 4) upgrade_to_format_4(metadata);
  return metadata;
}

std::set<int64_t> steps_kept_by_release(const Metadata& progress) {
  std::set<int64_t> steps;
  if (!progress.contains("kept_steps")) return steps;
  for (const std::string& step : split_list(progress.at("kept_steps")))
    steps.insert(parse_integer(step).value_or(-1));
  return steps;
}

}  // namespace resnet
