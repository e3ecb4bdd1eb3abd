#include "train/run/pixel_warnings.h"

#include "core/notice.h"
#include "data/tools/convert.h"
#include "data/tools/pixel_range.h"
#include "data/tools/pixel_survey.h"
#include "settings/options.h"

namespace resnet {
namespace {

std::optional<PixelRange> range_for_new_run(const TrainConfig& config, const Dataset& data,
                                            const Origin& origin) {
  // The shards have 8 bits, but the model will be given files like those that they were made from.
  if (const auto converted = pixel_range_of_conversion(data_options(config, config.custom), data)) {
    notice("--pixel_range is {},{}, as when the data was converted.", converted->low, converted->high);
    return converted;
  }
  const std::optional<PixelRange>& pretrained = origin.checkpoint.preprocessing.pixel_rules.range;
  if (!pretrained) return adopt_pixel_range(data);
  require_range_suits(*pretrained, data);
  notice("--pixel_range is {},{}, as for the pretrained model.", pretrained->low, pretrained->high);
  return pretrained;
}

}  // namespace

void settle_pixel_range(TrainRequest& request, const Dataset& data, const Origin& origin, Group& group) {
  TrainConfig& config = request.config;
  if (config.pixel_range || origin.kind == Origin::Kind::Resumed || data.synthetic) return;
  const std::optional<PixelRange> range = range_for_new_run(config, data, origin);
  group.require_agreement(
      {{"the images' range", range ? fmt::format("{},{}", range->low, range->high) : "none"}});
  if (!range) return;
  config.pixel_range = range->low == 0 ? std::vector{range->high} : std::vector{range->low, range->high};
  request.derived.insert("pixel_range");
}

void warn_about_pixels(const Plan& plan) {
  const Dataset& data = plan.dataset;
  // Each image of a remote sample would cost the download of a piece of its shard.
  if (data.synthetic || data.train.remote_bytes > 0) return;
  const SettingNames derived = stored_settings(plan.info).derived;
  SurveyOptions options = {.rules = plan.preprocessing.pixel_rules};
  options.range_was_asked = options.rules.range && !derived.contains("pixel_range");
  const bool mode_was_asked = !derived.contains("resize_mode");
  if (resize_mode_of(plan.preprocessing) == ResizeMode::Crop && !mode_was_asked)
    options.cropped_to = plan.preprocessing.shape();
  for (const PixelWarning& warning : survey_pixels(data.train, options))
    notice("Warning: {}.", warning.message);
}

}  // namespace resnet
