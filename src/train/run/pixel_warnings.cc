#include "train/run/pixel_warnings.h"

#include "core/notice.h"
#include "data/tools/pixel_survey.h"

namespace resnet {

void warn_about_pixels(const Plan& plan) {
  const Dataset& data = plan.dataset;
  // Each image of a remote sample would cost the download of a piece of its shard.
  if (data.synthetic || data.train.remote_bytes > 0) return;
  SurveyOptions options = {.rules = plan.preprocessing.pixel_rules};
  const bool mode_was_asked = !stored_settings(plan.info).derived.contains("resize_mode");
  if (resize_mode_of(plan.preprocessing) == ResizeMode::Crop && !mode_was_asked)
    options.cropped_to = plan.preprocessing.shape();
  for (const PixelWarning& warning : survey_pixels(data.train, options))
    notice("Warning: {}.", warning.message);
}

}  // namespace resnet
