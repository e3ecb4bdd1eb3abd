#include "models/import/torch_preprocessing.h"

#include <algorithm>
#include <cmath>
#include <nlohmann/json.hpp>
#include <numeric>

#include "core/error.h"
#include "models/import/foreign_model.h"
#include "models/import/torch_config.h"

namespace resnet {
namespace {

using Kind = PreprocessStep::Kind;

constexpr int kMaxConfigImageSize = 4096;
constexpr int kPillowBilinear = 2;
constexpr int kPillowBicubic = 3;
constexpr double kUsualCropFraction = 0.875;

int checked_side(const std::string& path, const Json& size) {
  const auto side = size.get<double>();
  if (!(side >= 1 && side <= kMaxConfigImageSize))
    fail("{}: an image size of {} is out of range (1 to {})", path, side, kMaxConfigImageSize);
  return static_cast<int>(side);
}

double checked_crop_fraction(const std::string& path, const Json& settings) {
  const double fraction = field_or(settings, "crop_pct", kUsualCropFraction);
  if (!(fraction >= 0.1 && fraction <= 1))
    fail("{}: a crop_pct of {} is out of range (0.1 to 1)", path, fraction);
  return fraction;
}

/// One number stands for all channels.
std::vector<double> channel_values(const Json& values) {
  return values.is_number() ? std::vector{values.get<double>()} : values.get<std::vector<double>>();
}

/// From statistics of pixels between 0 and 1.
void set_normalization(Preprocessing& preprocessing, const std::string& path, std::vector<double> mean,
                       std::vector<double> deviation) {
  if ((mean.size() != 1 && mean.size() != 3) || deviation.size() != mean.size() ||
      std::ranges::min(deviation) <= 0) {
    fail("{}: needs a mean and a positive deviation for each of one or three channels", path);
  }
  for (double& value : mean) value *= 255;
  for (double& value : deviation) value *= 255;
  preprocessing.channels = static_cast<int>(mean.size());
  preprocessing.normalization = {.mean = mean, .deviation = deviation};
}

/// Without the crop if it would keep everything.
std::vector<PreprocessStep> resize_then_crop(const PreprocessStep& resize, const PreprocessStep& crop) {
  const bool keeps_all =
      resize.kind == Kind::Resize && resize.height == crop.height && resize.width == crop.width;
  return keeps_all ? std::vector{resize} : std::vector{resize, crop};
}

/// timm's crop_mode "squash": each side to its size over the fraction, and then the centre.
std::vector<PreprocessStep> timm_squash(int height, int width, double fraction) {
  return resize_then_crop(
      {Kind::Resize, static_cast<int>(height / fraction), static_cast<int>(width / fraction)},
      {Kind::CenterCropToEven, height, width});
}

/// What each of transformers' image processors does where its file is silent.
Json processor_defaults(std::string_view processor) {
  const Json halves = {0.5, 0.5, 0.5};
  Json defaults = {{"resample", kPillowBicubic},
                   {"do_center_crop", false},
                   {"default_to_square", true},
                   {"image_mean", halves},
                   {"image_std", halves}};
  if (processor == "ViT") {
    defaults.update({{"size", 224}, {"resample", kPillowBilinear}});
  } else if (processor == "Siglip") {
    defaults.update({{"size", {{"height", 224}, {"width", 224}}}, {"default_to_square", false}});
  } else if (processor == "DeiT") {
    defaults.update({{"size", 256}, {"do_center_crop", true}, {"crop_size", 224}});
  } else if (processor == "Bit") {
    defaults.update({{"size", 224},
                     {"default_to_square", false},
                     {"do_center_crop", true},
                     {"crop_size", 224},
                     {"image_mean", {0.48145466, 0.4578275, 0.40821073}},
                     {"image_std", {0.26862954, 0.26130258, 0.27577711}}});
  } else {
    defaults["size"] = 384;
  }
  return defaults;
}

/// "ViT", "DeiT", "Bit", "Siglip" or "ConvNext".
std::string processor_name(const std::string& path, const Json& json, const std::string& model_type) {
  std::string implied = "ConvNext";
  if (model_type == "vit") implied = "ViT";
  if (model_type == "deit") implied = "DeiT";
  if (model_type.starts_with("dinov2")) implied = "Bit";
  if (model_type.starts_with("siglip")) implied = "Siglip";
  const auto named =
      field_or(json, "image_processor_type", field_or(json, "feature_extractor_type", implied));
  for (const std::string name : {"ViT", "DeiT", "Bit", "Siglip", "ConvNext"}) {
    for (const char* ending :
         {"", "FeatureExtractor", "ImageProcessor", "ImageProcessorFast", "ImageProcessorPil"}) {
      if (named == name + ending) return name;
    }
  }
  refuse_variant(path, fmt::format("the image processor '{}'", named));
}

/// A size is one number, a list of two, or an object with a height and a width.
PreprocessStep sized_step(const std::string& path, Kind kind, const Json& size) {
  if (size.is_number()) return {kind, checked_side(path, size), checked_side(path, size)};
  if (size.is_array()) return {kind, checked_side(path, size.at(0)), checked_side(path, size.at(1))};
  if (!size.contains("height")) refuse_variant(path, fmt::format("the image size {:.100}", size.dump()));
  return {kind, checked_side(path, size.at("height")), checked_side(path, size.at("width"))};
}

PreprocessStep resize_step(const std::string& path, const Json& settings) {
  const Json& size = settings.at("size");
  const Json shortest = field_or(size, "shortest_edge", Json());
  if (!shortest.is_null() && field_or(size, "longest_edge", Json()).is_null())
    return sized_step(path, Kind::ResizeToCover, shortest);
  const bool is_short_side = size.is_number() && !settings.at("default_to_square").get<bool>();
  return sized_step(path, is_short_side ? Kind::ResizeToCover : Kind::Resize, size);
}

/// Those of every processor but ConvNext's.
std::vector<PreprocessStep> generic_steps(const std::string& path, const Json& settings) {
  const PreprocessStep resize = resize_step(path, settings);
  if (!settings.at("do_center_crop").get<bool>()) {
    if (resize.kind != Kind::Resize) refuse_variant(path, "an image processor that gives no fixed size");
    return {resize};
  }
  const PreprocessStep crop = sized_step(path, Kind::CenterCrop, settings.at("crop_size"));
  if (crop.height > resize.height || crop.width > resize.width)
    refuse_variant(path, "an image processor whose crop is larger than its image");
  return resize_then_crop(resize, crop);
}

std::vector<PreprocessStep> convnext_steps(const std::string& path, const Json& settings, Filter filter) {
  if (settings.at("do_center_crop").get<bool>()) refuse_variant(path, "an image processor that crops twice");
  const Json& size = settings.at("size");
  const int side = checked_side(path, size.is_object() ? size.at("shortest_edge") : size);
  return transformers_preprocessing(side, checked_crop_fraction(path, settings), filter).steps;
}

Filter pillow_filter(const std::string& path, int resample) {
  if (resample != kPillowBicubic && resample != kPillowBilinear)
    refuse_variant(path, fmt::format("the resampling filter {}", resample));
  return resample == kPillowBicubic ? Filter::Bicubic : Filter::Bilinear;
}

void refuse_other_processing(const std::string& path, const Json& settings) {
  if (!field_or(settings, "do_resize", true) || field_or(settings, "do_pad", false))
    refuse_variant(path, "an image processor that pads, or that does not resize,");
  if (!field_or(settings, "do_rescale", true) ||
      std::abs(field_or(settings, "rescale_factor", 1.0 / 255) * 255 - 1) > 1e-6) {
    refuse_variant(path, "rescaling pixels by other than 1/255");
  }
}

}  // namespace

Preprocessing torchvision_preprocessing() {
  constexpr int kSide = 224;
  return timm_preprocessing(kSide, kUsualCropFraction, Filter::Bilinear);
}

Preprocessing timm_pipeline(const std::string& path, const Json& settings) {
  const Json size = field_or(settings, "input_size", Json{3, 224, 224});
  const int height = checked_side(path, size.at(1));
  const int width = checked_side(path, size.at(2));
  const auto filter = field_or<std::string>(settings, "interpolation", "bicubic");
  if (filter != "bicubic" && filter != "bilinear")
    refuse_variant(path, fmt::format("the interpolation '{}'", filter));
  const auto mode = field_or<std::string>(settings, "crop_mode", "center");
  // "border" fills with the mean colour, and a centre crop that is not square rounds in a way of its own.
  if (mode != "center" && mode != "squash") refuse_variant(path, fmt::format("the crop_mode '{}'", mode));
  if (mode == "center" && height != width)
    refuse_variant(path, "an input_size that is not square, with the crop_mode 'center',");

  const double fraction = checked_crop_fraction(path, settings);
  Preprocessing preprocessing =
      timm_preprocessing(height, fraction, filter == "bicubic" ? Filter::Bicubic : Filter::Bilinear);
  if (mode == "squash") preprocessing.steps = timm_squash(height, width, fraction);
  if (settings.contains("mean"))
    set_normalization(preprocessing, path, channel_values(settings.at("mean")),
                      channel_values(settings.at("std")));
  return preprocessing;
}

Preprocessing transformers_pipeline(const std::string& path, const Json& processor,
                                    const std::string& model_type) {
  const std::string name = processor_name(path, processor, model_type);
  Json settings = processor_defaults(name);
  for (const auto& [key, value] : processor.items()) {
    if (!value.is_null()) settings[key] = value;
  }
  refuse_other_processing(path, settings);

  Preprocessing preprocessing = {.filter = pillow_filter(path, settings.at("resample"))};
  preprocessing.steps = name == "ConvNext" ? convnext_steps(path, settings, preprocessing.filter)
                                           : generic_steps(path, settings);
  if (field_or(settings, "do_normalize", true)) {
    set_normalization(preprocessing, path, channel_values(settings.at("image_mean")),
                      channel_values(settings.at("image_std")));
  } else {
    set_normalization(preprocessing, path, {0, 0, 0}, {1, 1, 1});
  }
  return preprocessing;
}

Preprocessing with_channels(Preprocessing preprocessing, int channels) {
  if (channels == preprocessing.channels) return preprocessing;
  for (std::vector<double>* values :
       {&preprocessing.normalization.mean, &preprocessing.normalization.deviation})
    values->assign(channels, std::reduce(values->begin(), values->end()) / preprocessing.channels);
  preprocessing.channels = channels;
  return preprocessing;
}

}  // namespace resnet
