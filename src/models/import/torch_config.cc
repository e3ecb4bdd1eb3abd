#include "models/import/torch_config.h"

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "core/error.h"
#include "core/json.h"
#include "core/notice.h"
#include "io/file.h"
#include "io/text.h"
#include "models/import/foreign_model.h"
#include "models/import/torch_preprocessing.h"

namespace resnet {
namespace {

constexpr int64_t kMaxConfigBytes = 32 << 20;
constexpr int kMaxConfigNesting = 32;

/// Runs `interpret` on a file's JSON, and blames the file for a missing or mistyped field.
template <class Interpret>
auto with_config(const std::string& path, const Interpret& interpret) {
  const auto shallow = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxConfigNesting)
      fail("{}: nested more than {} deep, so it is no model's config", path, kMaxConfigNesting);
    return true;
  };
  try {
    return interpret(Json::parse(decode_text(read_file(path, kMaxConfigBytes), path), shallow));
  } catch (const Json::exception& error) {
    fail("{}: not a config that can be read ({}); use the one that came with the weights", path,
         error.what());
  }
}

/// From a list, or from an object keyed by index.
std::vector<std::string> config_labels(const Json& labels) {
  if (labels.is_array()) return labels.get<std::vector<std::string>>();
  std::vector<std::string> names;
  names.reserve(labels.size());
  for (size_t index = 0; index < labels.size(); ++index) names.push_back(labels.at(std::to_string(index)));
  // Placeholders that transformers makes up when it was given no names.
  if (!names.empty() && names[0] == "LABEL_0") names.clear();
  return names;
}

/// Any config may state it: transformers also saves timm's networks, and users write their own.
ProblemType problem_type_of(const std::string& path, const Json& json) {
  const auto stated = field_or<std::string>(json, "problem_type", "");
  if (stated == "single_label_classification") return ProblemType::SingleLabel;
  if (stated == "multi_label_classification") return ProblemType::MultiLabel;
  if (stated == "regression") return ProblemType::Regression;
  if (stated.empty()) return ProblemType::Unstated;
  fail("{}: the problem_type '{}' is unknown; use single_label_classification or multi_label_classification",
       path, printable(stated));
}

const Family* family_of(const TorchConfig& config) {
  for (const Family* family : all_families()) {
    if (family->recognizes(config)) return family;
  }
  return nullptr;
}

/// Throws unless a family can run what the config names.
TorchConfig recognized(TorchConfig config) {
  config.family = family_of(config);
  if (config.family != nullptr) return config;
  const bool timm = config.library == TorchConfig::Library::Timm;
  refuse_variant(
      config.source,
      fmt::format("{} '{}'", timm ? "timm's architecture" : "transformers' model type", config.architecture));
}

std::vector<std::string> timm_labels(const Json& json) {
  const Json settings = field_or(json, "pretrained_cfg", json);
  for (const char* key : {"label_names", "labels", "id2label"}) {
    std::vector<std::string> names = config_labels(field_or(json, key, field_or(settings, key, Json())));
    if (!names.empty()) return names;
  }
  return {};
}

/// Such as "a1_in1k" or "fb_in22k_ft_in1k_384". A model that was fine-tuned since keeps the tag, so its
/// number of classes must be checked too.
bool has_imagenet_tag(const Json& json) {
  const Json tag = field_or(field_or(json, "pretrained_cfg", json), "tag", Json());
  if (!tag.is_string()) return false;
  std::string words = "_" + tag.get<std::string>();
  if (const size_t last = words.rfind('_'); parse_integer(words.substr(last + 1))) words.resize(last);
  return words.ends_with("_in1k");
}

bool is_clip(const Json& json) {
  const Json tag = field_or(field_or(json, "pretrained_cfg", json), "tag", Json());
  return (json.at("architecture").dump() + tag.dump()).find("clip_") != std::string::npos;
}

Json at_test_size(const std::string& source, Json settings) {
  bool has_own = false;
  for (const std::string key : {"input_size", "crop_pct"}) {
    const Json value = field_or(settings, ("test_" + key).c_str(), Json());
    if (value.is_null()) continue;
    settings[key] = value;
    has_own = true;
  }
  if (!has_own) notice("{}: its config has no size or crop for testing, so the usual ones apply", source);
  return settings;
}

/// Older releases of timm left the published size in the config of a network that was built for another.
Json at_built_size(Json settings, const Json& json) {
  const Json size = field_or(field_or(json, "model_args", Json()), "img_size", Json());
  if (size.is_null() || !field_or(settings, "fixed_input_size", false)) return settings;
  Json& input = settings.at("input_size");
  input.at(1) = size.is_array() ? size.at(0) : size;
  input.at(2) = size.is_array() ? size.at(1) : size;
  return settings;
}

/// Only torchvision's networks have a usual preprocessing. Others' weights differ in it from tag to tag.
bool is_torchvisions(const std::string& architecture) {
  const std::set<std::string> names = {
      "resnet18",        "resnet34",         "resnet50",         "resnet101",       "resnet152",
      "resnext50_32x4d", "resnext101_32x8d", "resnext101_64x4d", "wide_resnet50_2", "wide_resnet101_2"};
  return names.contains(architecture);
}

void require_preprocessing(const TorchConfig& config, const Json& settings) {
  if (is_torchvisions(config.architecture)) return;
  if (settings.contains("input_size") && settings.contains("mean")) return;
  fail(
      R"({}: its config.json does not say how images were prepared for this {}; give the "input_size", "mean", )"
      R"("std", "crop_pct" and "interpolation" in "pretrained_cfg", as timm.models.save_for_hf does)",
      config.source, config.architecture);
}

TorchConfig timm_config(const std::string& source, const std::string& path, const Json& json,
                        InputSize size) {
  TorchConfig config =
      recognized({TorchConfig::Library::Timm, source, json.at("architecture"), std::make_shared<Json>(json)});
  const Json settings = at_built_size(field_or(json, "pretrained_cfg", json), json);
  require_preprocessing(config, settings);
  config.preprocessing =
      timm_pipeline(path, size == InputSize::Test ? at_test_size(source, settings) : settings);
  config.classes = timm_labels(json);
  config.has_imagenet_tag = has_imagenet_tag(json);
  config.is_clip = is_clip(json);
  return config;
}

bool has_only_timm_keys(const Json& json) {
  const std::set<std::string> keys = {"architecture", "num_classes", "num_features", "global_pool",
                                      "model_args",   "label_names", "problem_type"};
  return std::ranges::all_of(json.get<Json::object_t>(),
                             [&](const auto& field) { return keys.contains(field.first); });
}

/// One written by hand, which names timm's architecture and gives no preprocessing.
TorchConfig minimal_config(const std::string& source, Json json) {
  const std::string name = json.at("architecture");
  const size_t dot = name.find('.');
  json["architecture"] = name.substr(0, dot);
  const bool is_timms = has_only_timm_keys(json);
  if (dot != std::string::npos) json["pretrained_cfg"] = {{"tag", name.substr(dot + 1)}};
  TorchConfig config = {TorchConfig::Library::Timm, source, name.substr(0, dot),
                        std::make_shared<Json>(json)};
  // A training script's own settings may have an "architecture" too.
  if (!is_timms && family_of(config) == nullptr) return {};
  config.classes = timm_labels(json);
  config.has_imagenet_tag = has_imagenet_tag(json);
  config = recognized(std::move(config));
  require_preprocessing(config, Json());
  return config;
}

/// Like transformers, it prefers the image processor inside processor_config.json.
Preprocessing read_image_processor(const TorchConfig& config, const CompanionFiles& files) {
  const auto pipeline = [&](const std::string& path, const Json& processor) {
    return transformers_pipeline(path, processor, config.architecture);
  };
  if (const auto path = files(kProcessorConfig)) {
    const auto nested = with_config(*path, [&](const Json& json) -> std::optional<Preprocessing> {
      if (!json.contains("image_processor")) return std::nullopt;
      return pipeline(*path, json.at("image_processor"));
    });
    if (nested) return *nested;
  }
  if (const auto path = files("preprocessor_config.json"))
    return with_config(*path, [&](const Json& json) { return pipeline(*path, json); });
  fail(
      "{}: has no preprocessor_config.json, which says how images are prepared; copy it from the model that "
      "this was trained from, or call save_pretrained on the image processor too",
      config.source);
}

TorchConfig transformers_config(const std::string& source, const Json& json, const CompanionFiles& files) {
  TorchConfig config = recognized(
      {TorchConfig::Library::Transformers, source, json.at("model_type"), std::make_shared<Json>(json)});
  config.classes = config_labels(field_or(json, "id2label", Json()));
  config.preprocessing = read_image_processor(config, files);
  return config;
}

TorchConfig library_config(const std::string& source, const std::string& path, const Json& json,
                           const CompanionFiles& files, InputSize size) {
  if (json.contains("architecture") && (json.contains("pretrained_cfg") || json.contains("input_size")))
    return timm_config(source, path, json, size);
  require_usual_size(source, size);
  if (json.contains("model_type")) return transformers_config(source, json, files);
  return field_or(json, "architecture", Json()).is_string() ? minimal_config(source, json) : TorchConfig();
}

}  // namespace

void require_usual_size(const std::string& source, InputSize size) {
  if (size == InputSize::Usual) return;
  fail_usage(
      "--test_input_size is for weights that come with timm's config.json, and {} does not; leave it out",
      source);
}

TorchConfig read_torch_config(const std::string& source, const CompanionFiles& files, InputSize size) {
  const std::optional<std::string> path = files("config.json");
  if (!path) {
    require_usual_size(source, size);
    return {};
  }
  return with_config(*path, [&](const Json& json) {
    TorchConfig config = library_config(source, *path, json, files, size);
    config.problem_type = problem_type_of(*path, json);
    return config;
  });
}

bool needs_config(const std::string& architecture) {
  const TorchConfig named = {TorchConfig::Library::Timm, architecture, architecture,
                             std::make_shared<Json>(Json::object())};
  return !is_torchvisions(architecture) && family_of(named) != nullptr;
}

std::map<std::string, std::string> read_shard_index(const std::string& path) {
  using Index = std::map<std::string, std::string>;
  return with_config(path, [](const Json& json) { return json.at("weight_map").get<Index>(); });
}

}  // namespace resnet
