#pragma once

#include <optional>
#include <string>

#include "data/split.h"
#include "image/pixel_rules.h"

/// What would spoil a run although every image decodes, found from a few of them.
namespace resnet {

struct PixelWarning {
  std::string kind;  ///< "pixel_range" or "flat"
  std::string message;
};

struct SurveyOptions {
  PixelRules rules;
  /// The rules' range is the user's, and so is meant for these very images.
  bool range_was_asked = false;
};

/// Reads at most 32 images, and fewer if they are large; always the same ones. Those that cannot be read are
/// left for whoever reads them next to report.
std::optional<PixelWarning> survey_pixels(const DataSplit& split, const SurveyOptions& options);

}  // namespace resnet
