#include "serve/input.h"

#include <algorithm>
#include <cmath>

#include "core/shape.h"
#include "serve/pixel_scale.h"
#include "serve/refusal.h"

namespace resnet::serve {

// The originals' exports used both keys under the same signature names, so both are taken.
InputKind kind_of(const PredictInput& input, const Signature& signature) {
  const SignatureInput& declared = signature.input;
  const bool files = input.numbers.empty();
  const bool pixels_by_default = !files && signature.name == kDefaultSignature;
  if (pixels_by_default && (input.key.empty() || input.key == "images")) return InputKind::Pixels;
  const bool as_declared = input.key.empty() || input.key == declared.key;
  if (declared.kind == InputKind::Pixels ? !as_declared
                                         : !as_declared && input.key != "input" && input.key != "image_bytes")
    refuse(Code::InvalidArgument, "the signature {} takes the input '{}', not '{:.100}'", signature.name,
           declared.key, input.key);
  if (files && declared.kind != InputKind::Pixels) return InputKind::ImageBytes;
  if (!files && input.key == "input") return InputKind::Normalized;
  if (!files && as_declared && declared.kind != InputKind::ImageBytes) return declared.kind;
  refuse(Code::InvalidArgument,
         "the signature {} takes {}; send serving_default image files, pixels from 0 to 255 under the "
         "key 'images', or normalised ones under the key 'input'",
         signature.name, files ? "numbers" : "image files");
}

int64_t count_images(const PredictInput& input, InputKind kind, const ImageShape& image) {
  if (kind == InputKind::ImageBytes) {
    if (input.shape.size() > 1 || input.files.empty())
      refuse(Code::InvalidArgument, "image files must be a list of one or more, not of shape {}",
             to_string(input.shape));
    return std::ssize(input.files);
  }
  const int64_t count = std::ssize(input.numbers) / image.values();
  if (input.shape != Shape{count, image.height, image.width, image.channels} ||
      count * image.values() != std::ssize(input.numbers)) {
    refuse(Code::InvalidArgument,
           "the input has the shape {} and {} values, but the model takes [batch, {}, {}, {}]",
           to_string(input.shape), input.numbers.size(), image.height, image.width, image.channels);
  }
  return count;
}

// The graph normalises, so that is undone first. Standardising an image twice changes nothing.
std::vector<Tensor> split_numbers(std::span<float> numbers, InputKind kind,
                                  const Preprocessing& preprocessing) {
  if (!std::ranges::all_of(numbers, [](float value) { return std::isfinite(value); }))
    refuse(Code::InvalidArgument, "the input holds NaN or an infinite value");
  require_right_scale(numbers, kind, preprocessing);
  const ImageShape shape = preprocessing.shape();
  const auto& [mean, deviation, per_image] = preprocessing.normalization;
  if (kind == InputKind::Normalized && !mean.empty()) {
    for (size_t i = 0; i < numbers.size(); ++i)
      numbers[i] = static_cast<float>(numbers[i] * deviation[i % mean.size()] + mean[i % mean.size()]);
  }
  std::vector<Tensor> images;
  for (auto first = numbers.begin(); first != numbers.end(); first += shape.values())
    std::copy_n(first, shape.values(),
                images.emplace_back(DType::F32, Shape{shape.values()}).values<float>().begin());
  return images;
}

}  // namespace resnet::serve
