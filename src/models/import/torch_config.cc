#include "models/import/torch_config.h"

#include <algorithm>
#include <nlohmann/json.hpp>

#include "core/error.h"
#include "core/json.h"
#include "io/file.h"
#include "io/text.h"
#include "models/import/foreign_model.h"

namespace resnet {
namespace {

constexpr int64_t kMaxConfigBytes = 32 << 20;
constexpr int kMaxConfigNesting = 32;
constexpr int kMaxConfigImageSize = 4096;
constexpr int kPillowBilinear = 2;
constexpr int kPillowBicubic = 3;

/// Runs `interpret` on a file's JSON, and blames the file for a missing or mistyped field.
template <class Interpret>
auto with_config(const std::string& path, const Interpret& interpret) {
  const auto shallow = [&](int depth, Json::parse_event_t, Json&) {
    if (depth > kMaxConfigNesting)
      fail("{}: nested more than {} deep, so it is no model's config", path, kMaxConfigNesting);
    return true;
  };
  try {
    return interpret(Json::parse(decode_text(read_file(path, kMaxConfigBytes)), shallow));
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

int checked_image_size(const std::string& path, const Json& size, double crop_fraction) {
  const auto side = size.get<double>();
  if (!(side >= 1 && side <= kMaxConfigImageSize && crop_fraction >= 0.1 && crop_fraction <= 1)) {
    fail("{}: an image size of {} with a crop_pct of {} is out of range (1 to {}, and 0.1 to 1)", path, side,
         crop_fraction, kMaxConfigImageSize);
  }
  return static_cast<int>(side);
}

/// From statistics of pixels between 0 and 1.
Normalization unit_normalization(const std::string& path, std::vector<double> mean,
                                 std::vector<double> deviation) {
  if ((mean.size() != 1 && mean.size() != 3) || deviation.size() != mean.size() ||
      std::ranges::min(deviation) <= 0) {
    fail("{}: needs a mean and a positive deviation for each of one or three channels", path);
  }
  for (double& value : mean) value *= 255;
  for (double& value : deviation) value *= 255;
  return {.mean = mean, .deviation = deviation};
}

Preprocessing timm_pipeline(const std::string& path, const Json& settings) {
  const Json size = field_or(settings, "input_size", Json{3, 224, 224});
  if (size.at(1) != size.at(2)) refuse_variant(path, "an input_size that is not square");
  const auto filter = field_or<std::string>(settings, "interpolation", "bicubic");
  if (filter != "bicubic" && filter != "bilinear")
    refuse_variant(path, fmt::format("the interpolation '{}'", filter));
  const auto mode = field_or<std::string>(settings, "crop_mode", "center");
  if (mode != "center") refuse_variant(path, fmt::format("the crop_mode '{}'", mode));

  const double crop = field_or(settings, "crop_pct", 0.875);
  Preprocessing preprocessing = timm_preprocessing(checked_image_size(path, size.at(1), crop), crop,
                                                   filter == "bicubic" ? Filter::Bicubic : Filter::Bilinear);
  if (settings.contains("mean")) {
    preprocessing.normalization = unit_normalization(path, settings.at("mean"), settings.at("std"));
    preprocessing.channels = static_cast<int>(preprocessing.normalization.mean.size());
  }
  return preprocessing;
}

/// Throws unless a family can run what the config names.
TorchConfig recognized(TorchConfig config) {
  for (const Family* family : all_families()) {
    if (!family->recognizes(config)) continue;
    config.family = family;
    return config;
  }
  const bool timm = config.library == TorchConfig::Library::Timm;
  refuse_variant(
      config.source,
      fmt::format("{} '{}'", timm ? "timm's architecture" : "transformers' model type", config.architecture));
}

TorchConfig timm_config(const std::string& source, const std::string& path, const Json& json) {
  TorchConfig config =
      recognized({TorchConfig::Library::Timm, source, json.at("architecture"), std::make_shared<Json>(json)});
  const Json settings = field_or(json, "pretrained_cfg", json);
  config.preprocessing = timm_pipeline(path, settings);
  for (const char* key : {"label_names", "labels", "id2label"}) {
    if (config.classes.empty())
      config.classes = config_labels(field_or(json, key, field_or(settings, key, Json())));
  }
  return config;
}

Normalization transformers_normalization(const std::string& path, const Json& json) {
  if (!field_or(json, "do_rescale", true) ||
      std::abs(field_or(json, "rescale_factor", 1.0 / 255) * 255 - 1) > 1e-6) {
    refuse_variant(path, "rescaling pixels by other than 1/255");
  }
  if (!field_or(json, "do_normalize", true)) return unit_normalization(path, {0, 0, 0}, {1, 1, 1});
  const std::vector<double> halves(3, 0.5);
  return unit_normalization(path, field_or(json, "image_mean", halves), field_or(json, "image_std", halves));
}

Preprocessing transformers_pipeline(const std::string& path, const Json& json) {
  const auto kind = field_or(json, "image_processor_type",
                             field_or<std::string>(json, "feature_extractor_type", "ConvNext"));
  if (!kind.starts_with("ConvNext")) refuse_variant(path, fmt::format("the image processor '{}'", kind));
  if (!field_or(json, "do_resize", true) || field_or(json, "do_center_crop", false)) {
    refuse_variant(path, "an image processor that does not resize, or that crops twice,");
  }
  const int resample = field_or(json, "resample", kPillowBicubic);
  if (resample != kPillowBicubic && resample != kPillowBilinear) {
    refuse_variant(path, fmt::format("the resampling filter {}", resample));
  }
  const Json size = field_or(json, "size", Json(384));
  const double crop = field_or(json, "crop_pct", 0.875);
  Preprocessing preprocessing = transformers_preprocessing(
      checked_image_size(path, size.is_object() ? size.at("shortest_edge") : size, crop), crop,
      resample == kPillowBicubic ? Filter::Bicubic : Filter::Bilinear);
  preprocessing.normalization = transformers_normalization(path, json);
  preprocessing.channels = static_cast<int>(preprocessing.normalization.mean.size());
  return preprocessing;
}

TorchConfig transformers_config(const std::string& source, const Json& json, const CompanionFiles& files) {
  TorchConfig config = recognized(
      {TorchConfig::Library::Transformers, source, json.at("model_type"), std::make_shared<Json>(json)});
  config.classes = config_labels(field_or(json, "id2label", Json()));
  if (const auto path = files("preprocessor_config.json")) {
    config.preprocessing =
        with_config(*path, [&](const Json& processor) { return transformers_pipeline(*path, processor); });
  }
  return config;
}

}  // namespace

TorchConfig read_torch_config(const std::string& source, const CompanionFiles& files) {
  const std::optional<std::string> path = files("config.json");
  if (!path) return {};
  return with_config(*path, [&](const Json& json) {
    if (json.contains("architecture") && (json.contains("pretrained_cfg") || json.contains("input_size"))) {
      return timm_config(source, *path, json);
    }
    return json.contains("model_type") ? transformers_config(source, json, files) : TorchConfig();
  });
}

}  // namespace resnet
