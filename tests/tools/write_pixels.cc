// Writes what we make of image files, for other libraries to check: `write_pixels OUT PIPELINE SIZE FILE...`.
// OUT is a safetensors file with a tensor for each file, and in its metadata why any was refused.
#include <algorithm>

#include "formats/safetensors.h"
#include "image/transforms/augmentation.h"
#include "image/transforms/rand_augment.h"
#include "image/transforms/trivial_augment.h"
#include "io/file.h"

namespace resnet {
namespace {

Preprocessing pipeline_named(const std::string& name, int size) {
  if (name == "tpu") return tpu_preprocessing(size);
  if (name == "official") return official_preprocessing(size);
  if (name == "torchvision_v2")
    return input_recipe(InputStyle::Torchvision, {size, size}, std::nullopt).preprocessing;
  if (name == "timm_a1") return input_recipe(InputStyle::Timm, {size, size}, std::nullopt).preprocessing;
  if (name == "bicubic") return timm_preprocessing(size, 0.875, Filter::Bicubic);
  const Preprocessing bilinear = timm_preprocessing(size, 0.875, Filter::Bilinear);
  return with_resize_mode(bilinear, resize_mode_named(name));
}

/// "legacy" decodes as release 0.1 did, and "range=0,4095" with that --pixel_range. Nothing for a pipeline
/// that resizes.
std::optional<PixelRules> rules_named(const std::string& name) {
  if (name == "legacy") return kPlainPixelRules;
  if (name == "decode" || name.starts_with("operation") || name.starts_with("rand")) return PixelRules();
  if (!name.starts_with("range=")) return std::nullopt;
  return PixelRules{.range =
                        PixelRange{std::stod(name.substr(6)), std::stod(name.substr(name.find(',') + 1))}};
}

Tensor pixels_of(const std::string& file, const std::string& pipeline, int size) {
  const std::optional<PixelRules> rules = rules_named(pipeline);
  const bool retouches = pipeline.starts_with("operation");
  if (!rules) {
    const Preprocessing preprocessing = pipeline_named(pipeline, size);
    Tensor pixels(preprocessing.dtype(), {size, size, 3});
    preprocess(file, preprocessing, pixels.bytes());
    return pixels;
  }
  Image image = decode_image(file, {.rules = *rules});
  if (retouches)  // "operation5" is TrivialAugment's sixth, at `size` thirtieths of its strength
    image = apply_operation(image, static_cast<ImageOperation>(std::stoi(pipeline.substr(9))), size / 30.0);
  if (pipeline.starts_with("rand")) {  // "rand5" is RandAugment's sixth, at a magnitude of `size` tenths
    const auto operation = static_cast<RandOperation>(std::stoi(pipeline.substr(4)));
    image = apply_operation(image, operation, size / 10.0, {Sampling::Kind::Bicubic, {124, 116, 104}});
  }
  Tensor pixels(DType::U8, {image.height(), image.width(), 3});
  for (int y = 0; y < image.height(); ++y)
    std::copy_n(image.row(y), image.row_bytes(), pixels.values<uint8_t>().data() + y * image.row_bytes());
  return pixels;
}

void write_pixels(const std::vector<std::string>& arguments) {
  std::map<std::string, Tensor> tensors;
  std::vector<TensorEntry> entries;
  std::map<std::string, std::string> refusals;
  for (const std::string& path : std::span(arguments).subspan(3)) {
    try {
      const Tensor pixels = pixels_of(read_file(path), arguments[1], std::stoi(arguments[2]));
      entries.push_back({path, pixels.dtype(), pixels.shape()});
      tensors[path] = pixels;
    } catch (const BadImage& error) {
      refusals[path] = error.what();
    }
  }
  write_safetensors(arguments[0], refusals, entries,
                    [&](const std::string& name) { return tensors.at(name); });
}

}  // namespace
}  // namespace resnet

int main(int argc, char** argv) {
  if (argc < 4) return 2;
  resnet::write_pixels({argv + 1, argv + argc});
}
