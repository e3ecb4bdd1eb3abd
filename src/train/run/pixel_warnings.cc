#include "train/run/pixel_warnings.h"

#include <fmt/format.h>

#include "core/notice.h"
#include "data/tools/bands.h"
#include "data/tools/convert.h"
#include "data/tools/pixel_range.h"
#include "data/tools/pixel_survey.h"
#include "settings/options.h"

namespace resnet {
namespace {

std::optional<PixelRange> range_for_new_run(const Dataset& data, const Bands& bands,
                                            const PixelRules& converted, const PixelRules& pretrained) {
  if (const std::optional<PixelRange>& range = converted.range) {
    notice("--pixel_range is {},{}, as when the data was converted.", range->low, range->high);
    return range;
  }
  if (!pretrained.range) return adopt_pixel_range(data, bands);
  require_range_suits(*pretrained.range, data, bands);
  notice("--pixel_range is {},{}, as for the pretrained model.", pretrained.range->low,
         pretrained.range->high);
  return pretrained.range;
}

void settle_bands(TrainRequest& request, const Dataset& data, const PixelRules& converted,
                  const PixelRules& pretrained) {
  const Bands asked = bands_from(request.config.bands);
  const Bands& inherited = converted.bands.empty() ? pretrained.bands : converted.bands;
  require_fitting_bands(data, asked.empty() ? inherited : asked,
                        /*asked=*/!asked.empty() && asked != inherited);
  if (!asked.empty() || inherited.empty()) return;
  notice("--bands is {}, as {}.", fmt::join(inherited, ","),
         converted.bands.empty() ? "for the pretrained model" : "when the data was converted");
  request.config.bands = inherited;
  request.derived.insert("bands");
}

}  // namespace

void settle_pixel_rules(TrainRequest& request, const Dataset& data, const Origin& origin, Group& group) {
  TrainConfig& config = request.config;
  if (origin.kind == Origin::Kind::Resumed || data.synthetic) return;
  // Shards have 8 bits and three bands, but the model will be given files like those that they were made
  // from.
  const PixelRules converted = pixel_rules_of_conversion(data_options(config, config.custom), data);
  const PixelRules& pretrained = origin.checkpoint.preprocessing.pixel_rules;
  settle_bands(request, data, converted, pretrained);
  if (config.pixel_range) return;
  const std::optional<PixelRange> range =
      range_for_new_run(data, bands_from(config.bands), converted, pretrained);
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
  if (const auto warning = survey_pixels(data.train, options)) notice("Warning: {}.", warning->message);
}

}  // namespace resnet
