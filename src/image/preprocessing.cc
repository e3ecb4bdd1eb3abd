#include "image/preprocessing.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "image/transforms/taps.h"

namespace resnet {
namespace {

using StepKind = PreprocessStep::Kind;

Preprocessing short_side_then_center(int size, double crop_fraction, Filter filter, StepKind crop) {
  if (!(crop_fraction >= 0.1 && crop_fraction <= 2))
    fail("a crop fraction of {} is outside 0.1 to 2", crop_fraction);
  const int short_side = static_cast<int>(size / crop_fraction);
  return {.filter = filter,
          .steps = {{StepKind::ResizeToCover, short_side, short_side}, {crop, size, size}},
          .normalization = imagenet_normalization()};
}

}  // namespace

Normalization imagenet_normalization(int channels) {
  if (channels == 1) return {.mean = {255 * 0.449}, .deviation = {255 * 0.226}};
  return {.mean = {255 * 0.485, 255 * 0.456, 255 * 0.406},
          .deviation = {255 * 0.229, 255 * 0.224, 255 * 0.225}};
}

ImageShape Preprocessing::shape() const {
  if (steps.empty()) fail("the preprocessing has no steps, and so gives no size");
  return {steps.back().height, steps.back().width, channels};
}

DType Preprocessing::dtype() const { return is_legacy(filter) ? DType::F32 : DType::U8; }

ResizeMode resize_mode_named(std::string_view name) {
  if (name == "crop") return ResizeMode::Crop;
  if (name == "pad") return ResizeMode::Pad;
  if (name == "squash") return ResizeMode::Squash;
  fail_usage("there is no resize mode '{}'; use crop, pad or squash", name);
}

std::string_view name_of(ResizeMode mode) {
  if (mode == ResizeMode::Crop) return "crop";
  return mode == ResizeMode::Pad ? "pad" : "squash";
}

ResizeMode resize_mode_of(const Preprocessing& preprocessing) {
  const StepKind first = preprocessing.steps.at(0).kind;
  if (first == StepKind::Resize) return ResizeMode::Squash;
  return first == StepKind::ResizeToFit ? ResizeMode::Pad : ResizeMode::Crop;
}

Preprocessing timm_preprocessing(int size, double crop_fraction, Filter filter) {
  return short_side_then_center(size, crop_fraction, filter, StepKind::CenterCropToEven);
}

Preprocessing transformers_preprocessing(int size, double crop_fraction, Filter filter) {
  return with_resize_mode(short_side_then_center(size, crop_fraction, filter, StepKind::CenterCrop),
                          size >= 384 ? ResizeMode::Squash : ResizeMode::Crop);
}

Preprocessing tpu_preprocessing(int size) {
  return {.jpeg_method = JpegMethod::TensorFlow,
          .filter = Filter::LegacyBicubic,
          .steps = {{.kind = StepKind::CenterSquare, .fraction = size / (size + 32.0)},
                    {StepKind::Resize, size, size}},
          .normalization = imagenet_normalization()};
}

Preprocessing official_preprocessing(int size) {
  return with_size({.jpeg_method = JpegMethod::TensorFlow,
                    .filter = Filter::LegacyBilinear,
                    .steps = {{StepKind::ResizeToCoverFloat32, 256, 256}, {StepKind::CenterCrop, 224, 224}},
                    .normalization = {.mean = {123.68, 116.78, 103.94}, .deviation = {1, 1, 1}}},
                   size);
}

Preprocessing cifar10_preprocessing(ImageShape shape) {
  return {.channels = shape.channels,
          .steps = {{StepKind::ResizeToCover, shape.height, shape.width},
                    {StepKind::CenterCrop, shape.height, shape.width}},
          .normalization = {.per_image = true}};
}

Preprocessing with_size(Preprocessing preprocessing, int size) {
  const ImageShape old = preprocessing.shape();
  for (PreprocessStep& step : preprocessing.steps) {
    step.height = static_cast<int>(int64_t{step.height} * size / old.height);
    step.width = static_cast<int>(int64_t{step.width} * size / old.width);
  }
  return preprocessing;
}

Preprocessing with_resize_mode(Preprocessing preprocessing, ResizeMode mode) {
  const auto [height, width, channels] = preprocessing.shape();
  if (mode == resize_mode_of(preprocessing)) return preprocessing;
  if (mode == ResizeMode::Crop)
    preprocessing.steps = {{StepKind::ResizeToCover, height, width}, {StepKind::CenterCrop, height, width}};
  if (mode == ResizeMode::Squash) preprocessing.steps = {{StepKind::Resize, height, width}};
  if (mode == ResizeMode::Pad)
    preprocessing.steps = {{StepKind::ResizeToFit, height, width}, {StepKind::CenterCrop, height, width}};
  return preprocessing;
}

}  // namespace resnet
