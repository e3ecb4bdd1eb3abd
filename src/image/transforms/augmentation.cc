#include "image/transforms/augmentation.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "image/transforms/view.h"

namespace resnet {
namespace {

int nearest(double value) { return static_cast<int>(std::lrint(std::min<double>(value, kMaxImagePixels))); }

int draw_between(Random& random, int low, int high) {
  return low + static_cast<int>(random.below(high - low + 1));
}

Rect placed_anywhere(int height, int width, const ImageShape& image, Random& random) {
  const int top = draw_between(random, 0, image.height - height);
  return {top, draw_between(random, 0, image.width - width), height, width};
}

/// torchvision's RandomResizedCrop, its proportions varying about `target`, a width over a height.
Rect random_crop(const ImageShape& image, double min_area, double target, Random& random) {
  constexpr double kStretch = 4.0 / 3;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(image.pixels()) * random.uniform(min_area, 1);
    const double ratio = target * std::pow(kStretch, random.uniform(-1, 1));
    const int height = nearest(std::sqrt(area / ratio));
    const int width = nearest(std::sqrt(area * ratio));
    if (height > 0 && height <= image.height && width > 0 && width <= image.width)
      return placed_anywhere(height, width, image, random);
  }
  const int height = std::clamp(nearest(image.width / target * kStretch), 1, image.height);
  const int width = std::clamp(nearest(image.height * target * kStretch), 1, image.width);
  return {(image.height - height) / 2, (image.width - width) / 2, height, width};
}

/// Keeps the image's own proportions, as padding and squashing show them in evaluation.
Rect random_zoom(const ImageShape& image, double min_area, Random& random) {
  const double scale = std::sqrt(random.uniform(min_area, 1));
  return placed_anywhere(std::max(1, nearest(image.height * scale)),
                         std::max(1, nearest(image.width * scale)), image, random);
}

/// The arguments of TensorFlow's sample_distorted_bounding_box that the two programs set differently.
struct Distortion {
  double min_area, max_ratio;
  int attempts;
};
constexpr Distortion kTpuDistortion = {0.08, 4.0 / 3, 10};
constexpr Distortion kOfficialDistortion = {0.05, 1.33, 100};

std::optional<Rect> try_distorted_crop(const ImageShape& image, const Distortion& distortion,
                                       Random& random) {
  const double ratio = random.uniform(0.75, distortion.max_ratio);
  const auto max_area = static_cast<double>(image.pixels());
  const double min_area = distortion.min_area * max_area;
  int highest = nearest(std::sqrt(max_area / ratio));
  if (nearest(highest * ratio) > image.width) highest = static_cast<int>((image.width + 0.5 - 1e-7) / ratio);
  highest = std::min(highest, image.height);
  int height = draw_between(random, std::min(nearest(std::sqrt(min_area / ratio)), highest), highest);
  const auto width = [&] { return nearest(height * ratio); };
  const auto area = [&] { return static_cast<double>(height) * width(); };
  if (area() < min_area) ++height;
  if (area() > max_area) --height;
  if (area() < min_area || area() > max_area || height > image.height || width() > image.width)
    return std::nullopt;
  // TensorFlow never draws the last offset.
  const auto top = static_cast<int>(random.below(image.height - height));
  return Rect{top, static_cast<int>(random.below(image.width - width())), height, width()};
}

bool covers_a_tenth(const Rect& crop, const Box& box, const ImageShape& image) {
  const auto cell = [](float fraction, int side) {
    return static_cast<int>(fraction * static_cast<float>(side));
  };
  const int top = cell(box.top, image.height), bottom = cell(box.bottom, image.height);
  const int left = cell(box.left, image.width), right = cell(box.right, image.width);
  const int64_t rows = std::min(bottom, crop.top + crop.height) - std::max(top, crop.top);
  const int64_t columns = std::min(right, crop.left + crop.width) - std::max(left, crop.left);
  return rows > 0 && columns > 0 && 10 * rows * columns >= int64_t{bottom - top} * (right - left);
}

Rect distorted_crop(const ImageShape& image, std::span<const Box> boxes, const Distortion& distortion,
                    Random& random) {
  static constexpr Box kWhole[1] = {};
  if (boxes.empty()) boxes = kWhole;
  for (int attempt = 0; attempt < distortion.attempts; ++attempt) {
    const std::optional<Rect> crop = try_distorted_crop(image, distortion, random);
    if (crop && std::ranges::any_of(boxes, [&](const Box& box) { return covers_a_tenth(*crop, box, image); }))
      return *crop;
  }
  return {0, 0, image.height, image.width};
}

View cropped_view(const ImageShape& image, std::span<const Box> boxes, const InputRecipe& recipe,
                  Random& random) {
  using Crop = Augmentation::Crop;
  const auto& [preprocessing, augmentation] = recipe;
  if (augmentation.crop == Crop::None) return evaluation_view(image, preprocessing);
  if (augmentation.resize_mode != ResizeMode::Crop) {
    const Rect region = random_zoom(image, augmentation.min_area, random);
    View view = evaluation_view({region.height, region.width},
                                with_resize_mode(preprocessing, augmentation.resize_mode));
    view.region = region;
    return view;
  }
  const ImageShape input = preprocessing.shape();
  View view = whole_view(image, input.height, input.width);
  view.filter = preprocessing.filter;
  const Rect whole = view.region;
  if (augmentation.crop == Crop::Random) {
    view.region =
        random_crop(image, augmentation.min_area, static_cast<double>(input.width) / input.height, random);
  } else if (augmentation.crop == Crop::Official) {
    view.region = distorted_crop(image, boxes, kOfficialDistortion, random);
  } else {
    view.region = distorted_crop(image, {}, kTpuDistortion, random);
    if (view.region == whole) return evaluation_view(image, preprocessing);
  }
  return view;
}

// A stronger warp lost two points with pretrained weights.
void warp_at_random(View& view, Random& random) {
  constexpr double kMostTilt = 0.2, kLeastBulge = -0.1, kMostBulge = 0.3;
  const double bulge = random.uniform(kLeastBulge, kMostBulge);  // along both axes, as in a zoom
  view.row_warp = {.tilt = random.uniform(-kMostTilt, kMostTilt), .bulge = bulge};
  view.column_warp = {.tilt = random.uniform(-kMostTilt, kMostTilt), .bulge = bulge};
}

InputRecipe own_recipe(ImageShape input, std::optional<ImageShape> data) {
  constexpr int kLargestSmallSide = 64;
  const bool small = data && std::max(data->height, data->width) <= kLargestSmallSide;
  const bool whole = small || input.height != input.width ||
                     (data && data->height == input.height && data->width == input.width);
  InputRecipe recipe = {whole ? cifar10_preprocessing(input)
                              : timm_preprocessing(input.height, 0.875, Filter::Bilinear)};
  recipe.preprocessing.channels = input.channels;
  recipe.preprocessing.normalization = imagenet_normalization(input.channels);
  if (small) {
    recipe.augmentation = {
        .shift = (std::min(input.height, input.width) + 8) / 16, .reflect = true, .flip = true};
  } else {
    recipe.augmentation = {
        .crop = Augmentation::Crop::Random, .min_area = 0.35, .flip = true, .reduced_decoding = true};
  }
  return recipe;
}

InputRecipe recipe_in_style(InputStyle style, ImageShape input, std::optional<ImageShape> data) {
  constexpr Augmentation kResizedCrop = {.crop = Augmentation::Crop::Random, .flip = true};
  // Half a pixel more, so that 232 is not rounded down.
  constexpr double kTorchvisionCropFraction = 224 / 232.5;
  const int size = std::min(input.height, input.width);
  switch (style) {
    case InputStyle::Tpu: return {tpu_preprocessing(size), {.crop = Augmentation::Crop::Tpu, .flip = true}};
    case InputStyle::Official:
      return {official_preprocessing(size), {.crop = Augmentation::Crop::Official, .flip = true}};
    case InputStyle::Cifar10: return {cifar10_preprocessing(input), {.shift = 4, .flip = true}};
    case InputStyle::Torchvision:
      return {timm_preprocessing(size, kTorchvisionCropFraction, Filter::Bilinear), kResizedCrop};
    case InputStyle::Timm: return {timm_preprocessing(size, 0.95, Filter::Bicubic), kResizedCrop};
    case InputStyle::Own:
    case InputStyle::Speedrun: break;
  }
  InputRecipe recipe = own_recipe(input, data);
  recipe.augmentation.alternates_flips = style == InputStyle::Speedrun;
  return recipe;
}

}  // namespace

std::optional<Rect> rectangle_to_erase(const ImageShape& image, Random& random) {
  constexpr double kLeastArea = 0.02, kMostArea = 0.33, kFlattest = 0.3, kTallest = 3.3;
  for (int attempt = 0; attempt < 10; ++attempt) {
    const double area = static_cast<double>(image.pixels()) * random.uniform(kLeastArea, kMostArea);
    const double ratio = std::exp(random.uniform(std::log(kFlattest), std::log(kTallest)));
    const int height = nearest(std::sqrt(area * ratio));
    const int width = nearest(std::sqrt(area / ratio));
    if (height < image.height && width < image.width) return placed_anywhere(height, width, image, random);
  }
  return std::nullopt;
}

View training_view(const ImageShape& image, std::span<const Box> boxes, const InputRecipe& recipe,
                   Random& random) {
  const Augmentation& augmentation = recipe.augmentation;
  View view = cropped_view(image, boxes, recipe, random);
  if (augmentation.warp) warp_at_random(view, random);
  view.top += draw_between(random, -augmentation.shift, augmentation.shift);
  view.left += draw_between(random, -augmentation.shift, augmentation.shift);
  view.reflect = augmentation.reflect && augmentation.resize_mode != ResizeMode::Pad;
  if (augmentation.flip && random.below(2) == 1)
    view.flip = augmentation.crop == Augmentation::Crop::Official ? View::Flip::BeforeResize
                                                                  : View::Flip::AfterResize;
  view.reduced_decoding = augmentation.reduced_decoding;
  return view;
}

InputRecipe input_recipe(InputStyle style, ImageShape input, std::optional<ImageShape> data,
                         ResizeMode mode) {
  InputRecipe recipe = recipe_in_style(style, input, data);
  recipe.preprocessing = with_resize_mode(recipe.preprocessing, mode);
  recipe.augmentation.resize_mode = mode;
  // These modes are chosen so as not to cut the subject.
  if (mode != ResizeMode::Crop) recipe.augmentation.min_area = 0.8;
  return recipe;
}

}  // namespace resnet
