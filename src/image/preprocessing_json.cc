#include <nlohmann/json.hpp>

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/json.h"
#include "image/preprocessing.h"

namespace resnet {
namespace {

constexpr int kVersion = 2;
constexpr int kMaxInputSide = 16384;

// Each in the order of its enumeration.
constexpr std::string_view kMethodNames[] = {"accurate", "tensorflow", "quick"};
constexpr std::string_view kFilterNames[] = {"bilinear", "bicubic", "legacy_bilinear", "legacy_bicubic"};
constexpr std::string_view kStepNames[] = {"resize",        "resize_to_cover", "resize_to_cover_float32",
                                           "resize_to_fit", "center_crop",     "center_crop_to_even",
                                           "center_square"};

template <class Enum>
Enum named(std::span<const std::string_view> names, const Json& value) {
  const auto found = std::ranges::find(names, value.get<std::string>());
  if (found == names.end())
    fail("the preprocessing uses '{}', which this build does not know; use a newer one",
         value.get<std::string>());
  return static_cast<Enum>(found - names.begin());
}

int parse_side(const Json& value) {
  const auto side = value.get<double>();
  if (!(side >= 1 && side <= kMaxInputSide))
    fail("the preprocessing has a side of {}, outside 1 to {}", side, kMaxInputSide);
  return static_cast<int>(side);
}

PreprocessStep parse_step(const Json& json) {
  const auto kind = named<PreprocessStep::Kind>(kStepNames, json.at("kind"));
  if (kind != PreprocessStep::Kind::CenterSquare)
    return {kind, parse_side(json.at("height")), parse_side(json.at("width"))};
  const auto fraction = json.at("fraction").get<double>();
  if (!(fraction > 0 && fraction <= 1)) fail("the preprocessing crops to {} of the image", fraction);
  return {.kind = kind, .fraction = fraction};
}

bool steps_are_in_order(std::span<const PreprocessStep> steps) {
  using Kind = PreprocessStep::Kind;
  const auto is_crop = [](const PreprocessStep& step) {
    return step.kind == Kind::CenterCrop || step.kind == Kind::CenterCropToEven;
  };
  if (!steps.empty() && steps[0].kind == Kind::CenterSquare) steps = steps.subspan(1);
  if (steps.size() == 1) return steps[0].kind == Kind::Resize || is_crop(steps[0]);
  return steps.size() == 2 && steps[0].kind <= Kind::ResizeToFit && is_crop(steps[1]);
}

void add_pixel_rules(Json& json, const PixelRules& rules) {
  if (rules.on_white) json["on_white"] = true;
  if (rules.heeds_tiff_tags) json["heeds_tiff_tags"] = true;
  if (!rules.drops_bands) json["bands"] = rules.bands;
  if (rules.range) json["pixel_range"] = {rules.range->low, rules.range->high};
}

PixelRules parse_pixel_rules(const Json& json) {
  PixelRules rules = {.on_white = json.value("on_white", false),
                      .heeds_tiff_tags = json.value("heeds_tiff_tags", false),
                      .bands = bands_from(json.value("bands", Bands())),
                      .drops_bands = !json.contains("bands")};
  if (!json.contains("pixel_range")) return rules;
  const auto ends = json.at("pixel_range").get<std::vector<double>>();
  if (ends.size() != 2 || ends[0] >= ends[1])
    fail("the preprocessing's pixel_range is not two rising numbers");
  rules.range = {ends[0], ends[1]};
  return rules;
}

void check_parsed(const Preprocessing& preprocessing) {
  if (preprocessing.channels != 1 && preprocessing.channels != 3)
    fail("the preprocessing has {} channels instead of 1 or 3", preprocessing.channels);
  if (!steps_are_in_order(preprocessing.steps))
    fail("the preprocessing's steps give no image of a fixed size");
  const auto& [mean, deviation, per_image] = preprocessing.normalization;
  const size_t expected = per_image ? 0 : preprocessing.channels;
  if (mean.size() != expected || deviation.size() != expected ||
      std::ranges::any_of(deviation, [](double value) { return value <= 0; }))
    fail("the preprocessing needs a mean and a positive deviation for each channel");
}

}  // namespace

std::string serialize_preprocessing(const Preprocessing& preprocessing) {
  Json json;
  json["version"] = kVersion;
  json["channels"] = preprocessing.channels;
  json["jpeg_method"] = kMethodNames[static_cast<int>(preprocessing.jpeg_method)];
  json["filter"] = kFilterNames[static_cast<int>(preprocessing.filter)];
  json["steps"] = Json::array();
  for (const PreprocessStep& step : preprocessing.steps) {
    Json& entry = json["steps"].emplace_back();
    entry["kind"] = kStepNames[static_cast<int>(step.kind)];
    if (step.kind == PreprocessStep::Kind::CenterSquare) {
      entry["fraction"] = step.fraction;
    } else {
      entry["height"] = step.height;
      entry["width"] = step.width;
    }
  }
  json["mean"] = preprocessing.normalization.mean;
  json["deviation"] = preprocessing.normalization.deviation;
  json["per_image"] = preprocessing.normalization.per_image;
  add_pixel_rules(json, preprocessing.pixel_rules);
  return json.dump();
}

Preprocessing parse_preprocessing(std::string_view text) {
  try {
    const Json json = Json::parse(text);
    if (const int version = json.at("version").get<int>(); version != kVersion)
      fail("the preprocessing is of version {}, and this build reads {}; use a newer one", version, kVersion);
    Preprocessing preprocessing = {
        .channels = json.at("channels").get<int>(),
        .jpeg_method = named<JpegMethod>(kMethodNames, json.at("jpeg_method")),
        .filter = named<Filter>(kFilterNames, json.at("filter")),
        .normalization = {json.at("mean").get<std::vector<double>>(),
                          json.at("deviation").get<std::vector<double>>(), json.at("per_image").get<bool>()},
        .pixel_rules = parse_pixel_rules(json)};
    for (const Json& step : json.at("steps")) preprocessing.steps.push_back(parse_step(step));
    check_parsed(preprocessing);
    return preprocessing;
  } catch (const Json::exception& error) {
    fail("the preprocessing is damaged: {}", error.what());
  }
}

}  // namespace resnet
