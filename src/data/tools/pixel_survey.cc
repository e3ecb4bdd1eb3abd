#include "data/tools/pixel_survey.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "data/loader/sampler.h"
#include "image/codecs/decode.h"
#include "io/file.h"

namespace resnet {
namespace {

constexpr int64_t kMostImages = 32;
constexpr int64_t kMostPixels = 128'000'000;  // ten photos from a phone
/// An image whose channels each vary by no more levels than this is of one colour.
constexpr int kFlatLevels = 2;
/// Images that together span fewer levels than this are hard to learn from.
constexpr int kSliver = 32;

/// From the least to the greatest of some numbers.
struct Extent {
  double low = INFINITY, high = -INFINITY;

  void add(double least, double greatest) {
    low = std::min(low, least);
    high = std::max(high, greatest);
  }
  double width() const { return high - low; }  ///< negative while empty
};

struct Survey {
  int64_t pixels = 0;
  int decoded = 0, flat = 0;
  int deep = 0;   ///< images of more than 8 bits a sample
  Extent levels;  ///< as a model sees them
  Extent deep_values;
};

void add_levels(Survey& survey, const Image& image) {
  bool flat = true;
  for (int c = 0; c < image.channels(); ++c) {
    uint8_t low = UINT8_MAX, high = 0;
    for (int y = 0; y < image.height(); ++y) {
      for (int64_t i = c; i < image.row_bytes(); i += image.channels()) {
        low = std::min(low, image.row(y)[i]);
        high = std::max(high, image.row(y)[i]);
      }
    }
    flat &= high - low <= kFlatLevels;
    survey.levels.add(low, high);
  }
  ++survey.decoded;
  if (flat) ++survey.flat;
}

void add_file(Survey& survey, std::string_view file, const PixelRules& rules) {
  constexpr int64_t kLargePhoto = 1'000'000;
  const ImageHeader header = read_header(file);
  survey.pixels += header.shape.pixels();
  const std::optional<PixelRange> values = stored_values(file);
  if (values) {
    ++survey.deep;
    survey.deep_values.add(values->low, values->high);
  }
  const DecodeOptions options = {.channels = header.shape.channels,
                                 .shrink = header.shape.pixels() > kLargePhoto ? 8 : 1,
                                 .rules = rules};
  add_levels(survey, decode_image(file, options));
}

Survey take_survey(const DataSplit& split, const PixelRules& rules) {
  Survey survey;
  for (int64_t i = 0; i < std::min(split.size(), kMostImages) && survey.pixels < kMostPixels; ++i) {
    try {
      const Example example = split.source->read(shuffled_index(split.size(), /*seed=*/0, i));
      if (example.pixels) {
        add_levels(survey, *example.pixels);
      } else {
        add_file(survey, example.file, rules);
      }
    } catch (const BadImage&) {
      continue;
    } catch (const IoError&) {
      continue;
    }
  }
  return survey;
}

std::optional<PixelWarning> check_levels(const Survey& survey, const SurveyOptions& options) {
  const PixelRules& rules = options.rules;
  const Extent& values = survey.deep_values;
  const bool use_a_sliver = survey.decoded > 0 && survey.levels.width() < kSliver;
  if (use_a_sliver && values.width() > 0) {
    // Without a range, `infer_pixel_range` has more to say.
    if (!rules.range) return std::nullopt;
    return PixelWarning{
        "pixel_range",
        fmt::format("under this --pixel_range the {} sampled images use only the levels {} to {} "
                    "of 255; their values run from {:g} to {:g}",
                    survey.decoded, survey.levels.low, survey.levels.high, values.low, values.high)};
  }
  if (2 * survey.flat > survey.decoded) {
    return PixelWarning{
        "flat",
        fmt::format(
            "{} of {} sampled images are of one flat colour{}; open some, and see how they were saved{}",
            survey.flat, survey.decoded, rules.on_white ? " (on white, if transparent)" : "",
            survey.deep > 0 ? ", and whether --pixel_range suits them" : "")};
  }
  if (use_a_sliver) {
    return PixelWarning{
        "pixel_range",
        fmt::format(
            "the {} sampled images use only the levels {} to {} of 255; if they were made from deeper "
            "ones, use those",
            survey.decoded, survey.levels.low, survey.levels.high)};
  }
  if (options.range_was_asked && survey.deep == 0 && survey.decoded > 0) {
    return PixelWarning{"pixel_range",
                        fmt::format("--pixel_range has no effect on the {} sampled images: it applies to "
                                    "PNG, TIFF and Netpbm files of more than 8 bits",
                                    survey.decoded)};
  }
  return std::nullopt;
}

}  // namespace

std::optional<PixelWarning> survey_pixels(const DataSplit& split, const SurveyOptions& options) {
  return check_levels(take_survey(split, options.rules), options);
}

}  // namespace resnet
