#include "serve/pixel_scale.h"

#include <algorithm>
#include <cmath>

#include "serve/refusal.h"

namespace resnet::serve {
namespace {

using Values = std::span<const float>;

constexpr double kWhite = 255;
/// How far a bicubic filter or sharpening may pass black and white, as a share of white.
constexpr double kOvershoot = 0.25;
constexpr double kLargestNormalized = 5;

/// What an image's values come to, if a scaling is undone.
struct Levels {
  double least = INFINITY, greatest = -INFINITY;
  bool are_whole = true;

  bool fit_range() const { return least >= -kOvershoot * kWhite && greatest <= (1 + kOvershoot) * kWhite; }
};

Levels levels_of(Values image, const Normalization& undone) {
  constexpr double kRounding = 0.01;  // what four decimals in JSON leave of a normalised value
  Levels levels;
  for (size_t i = 0; i < image.size(); ++i) {
    const size_t channel = i % undone.mean.size();
    const double level = image[i] * undone.deviation[channel] + undone.mean[channel];
    levels.least = std::min(levels.least, level);
    levels.greatest = std::max(levels.greatest, level);
    if (std::abs(level - std::nearbyint(level)) > kRounding) levels.are_whole = false;
  }
  return levels;
}

Levels levels_times(double factor, Values image) {
  return levels_of(image, {.mean = {0}, .deviation = {factor}});
}

// These two say what is wrong with an image, or nothing.
std::string_view fault_of_pixels(Values image, const Normalization& normalization) {
  const Levels sent = levels_times(1, image);
  if (!sent.fit_range()) return "the model takes 0 to 255; scale them to that range, and subtract no mean";
  if (sent.greatest > kLargestNormalized) return {};
  // Exactly whole, since a dark image that was divided by 255 is all nearly 0.
  const bool are_levels =
      std::ranges::all_of(image, [](float value) { return value == std::nearbyint(value); });
  if (are_levels && sent.least >= 0) return {};

  if (sent.least >= -kOvershoot && sent.greatest <= 1 + kOvershoot) {
    return "the model takes 0 to 255 and would see black; multiply pixels from 0 to 1 by 255, or round those "
           "of a dark image to whole numbers";
  }
  if (sent.least < 0 || levels_of(image, normalization).are_whole) {
    return "they seem normalised, and the model takes 0 to 255; send normalised ones under the key 'input', "
           "or round those of a dark image to whole numbers from 0";
  }
  return {};
}

std::string_view fault_of_normalized(Values image, const Normalization& normalization) {
  const Levels restored = levels_of(image, normalization);
  const Levels as_shares = levels_times(kWhite, image);
  // A flat image, such as the zeros that warm a server up, shows no scale.
  const bool is_flat = as_shares.least == as_shares.greatest;
  const bool was_never_normalized =
      as_shares.are_whole && as_shares.least >= 0 && !restored.are_whole && !is_flat;
  if (restored.fit_range() && !was_never_normalized) return {};
  return "the key 'input' takes them with the model's mean and deviation applied; send pixels from 0 to 255 "
         "under the key 'images'";
}

}  // namespace

void require_right_scale(Values numbers, InputKind kind, const Preprocessing& preprocessing) {
  const Normalization& normalization = preprocessing.normalization;
  // Standardising each image undoes any scale.
  if (normalization.per_image || normalization.mean.empty()) return;
  const size_t size = preprocessing.shape().values();
  const size_t count = numbers.size() / size;
  for (size_t index = 0; index < count; ++index) {
    const Values image = numbers.subspan(index * size, size);
    const std::string_view fault = kind == InputKind::Normalized ? fault_of_normalized(image, normalization)
                                                                 : fault_of_pixels(image, normalization);
    if (fault.empty()) continue;
    const auto [least, greatest] = std::ranges::minmax(image);
    refuse(Code::InvalidArgument, "image {} of {}: its pixels run from {:.4g} to {:.4g}, but {}", index + 1,
           count, least, greatest, fault);
  }
}

}  // namespace resnet::serve
