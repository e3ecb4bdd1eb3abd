#include "data/loader/example_renderer.h"

#include <algorithm>
#include <cmath>
#include <cstring>

#include "data/cache/pixel_cache.h"
#include "image/transforms/color_jitter.h"
#include "image/transforms/rand_augment.h"
#include "image/transforms/rearrangement.h"
#include "image/transforms/trivial_augment.h"
#include "image/transforms/view.h"

namespace resnet {
namespace {

/// The colour that normalisation takes to zero.
std::array<uint8_t, 3> mean_colour(const Preprocessing& preprocessing) {
  std::array<uint8_t, 3> colour = {128, 128, 128};
  std::ranges::transform(preprocessing.normalization.mean, colour.begin(),
                         [](double mean) { return std::lround(std::clamp(mean, 0.0, 255.0)); });
  return colour;
}

void erase(Image& image, const std::array<uint8_t, 3>& colour, Random& random) {
  const Rect area = rectangle_to_erase(image.shape(), random).value_or(Rect());
  for (int y = area.top; y < area.top + area.height; ++y) {
    for (int64_t x = area.left; x < area.left + area.width; ++x)
      std::copy_n(colour.begin(), image.channels(), image.row(y) + x * image.channels());
  }
}

}  // namespace

ExampleRenderer::ExampleRenderer(const DataSplit& split, InputRecipe recipe)
    : source_(split.source),
      cache_(split.cache ? split.cache : std::make_shared<PixelCache>(0)),
      recipe_(std::move(recipe)),
      input_side_(std::max(recipe_.preprocessing.shape().height, recipe_.preprocessing.shape().width)),
      reduced_side_(static_cast<int>(input_side_ / std::sqrt(std::max(recipe_.augmentation.min_area, 0.25)))),
      reduced_keys_(Random({hash_name(split.fingerprint), static_cast<uint64_t>(reduced_side_)}).bits()),
      finished_keys_(
          Random({hash_name(split.fingerprint), hash_name(serialize_preprocessing(recipe_.preprocessing))})
              .bits()) {}

bool ExampleRenderer::is_large(const ImageShape& photo) const {
  return photo.pixels() >= 1'000'000 && std::min(photo.height, photo.width) > 3 * input_side_;
}

Image ExampleRenderer::reduced_copy(std::string_view file, const ImageShape& photo) const {
  const auto [short_side, long_side] = std::minmax(photo.height, photo.width);
  return decode_shrunk(file, static_cast<int>(int64_t{long_side} * reduced_side_ / short_side),
                       recipe_.preprocessing.pixel_rules);
}

void ExampleRenderer::render_for_training(int64_t index, Random random, bool turn_to_flip,
                                          std::span<std::byte> row) const {
  render_view(index, random, turn_to_flip, row);
  const Augmentation& augmentation = recipe_.augmentation;
  const bool has_policy = augmentation.trivial_augment || augmentation.rand_augment > 0;
  if (has_policy || augmentation.color_jitter > 0 || augmentation.random_erasing > 0) retouch(random, row);
  if (augmentation.vertical_flip || augmentation.quarter_turns) turn(random, row);
}

// The view has made the horizontal flip already.
void ExampleRenderer::turn(Random& random, std::span<std::byte> row) const {
  const std::vector<Rearrangement> choices =
      combinations({.vertical_flip = recipe_.augmentation.vertical_flip,
                    .quarter_turns = recipe_.augmentation.quarter_turns});
  const std::vector<std::byte> upright(row.begin(), row.end());
  rearrange(upright, recipe_.preprocessing.shape(), choices[random.below(std::ssize(choices))], row);
}

// These changes work on whole levels, to which a float row is rounded.
void ExampleRenderer::retouch(Random& random, std::span<std::byte> row) const {
  Image image(recipe_.preprocessing.shape());
  const int64_t count = image.shape().values();
  const bool floats = recipe_.preprocessing.dtype() == DType::F32;
  auto* values = reinterpret_cast<float*>(row.data());
  if (floats) {
    std::transform(values, values + count, image.row(0),
                   [](float x) { return std::clamp(x, 0.0F, 255.0F) + 0.5F; });
  } else {
    std::memcpy(image.row(0), row.data(), count);
  }
  const Augmentation& augmentation = recipe_.augmentation;
  if (augmentation.trivial_augment) image = trivial_augment(image, random);
  const std::array<uint8_t, 3> mean = mean_colour(recipe_.preprocessing);
  if (augmentation.rand_augment > 0)
    image = rand_augment(image, augmentation.rand_augment, {Sampling::Kind::Bicubic, mean}, random);
  if (augmentation.color_jitter > 0) image = color_jitter(image, augmentation.color_jitter, random);
  if (augmentation.random_erasing > 0 && random.uniform() < augmentation.random_erasing)
    erase(image, mean, random);
  if (floats) {
    std::copy_n(image.row(0), count, values);
  } else {
    std::memcpy(row.data(), image.row(0), count);
  }
}

void ExampleRenderer::render_view(int64_t index, Random& random, bool turn_to_flip,
                                  std::span<std::byte> row) const {
  const auto draw_view = [&](const ImageShape& shape, std::span<const Box> boxes) {
    View view = training_view(shape, boxes, recipe_, random);
    if (recipe_.augmentation.flip && recipe_.augmentation.alternates_flips)
      view.flip = turn_to_flip ? View::Flip::AfterResize : View::Flip::None;
    return view;
  };
  const bool reduces = recipe_.augmentation.reduced_decoding;
  std::optional<Image> pixels = reduces ? cache_->find(reduced_keys_ + index) : std::nullopt;
  if (!pixels) {
    const Example example = source_->read_patiently(index);
    pixels = example.pixels;
    if (!pixels) {
      const ImageHeader header = read_header(example.file);
      if (!reduces || !is_large(header.shape))
        return render(example.file, header, draw_view(header.shape, example.boxes), recipe_.preprocessing,
                      row);
      pixels = reduced_copy(example.file, header.shape);
      cache_->keep(reduced_keys_ + index, *pixels);
    }
  }
  render(*pixels, draw_view(pixels->shape(), {}), recipe_.preprocessing, row);
}

void ExampleRenderer::render_for_evaluation(int64_t index, std::span<std::byte> row) const {
  if (const std::optional<Image> finished = cache_->find(finished_keys_ + index)) {
    std::memcpy(row.data(), finished->row(0), row.size());
    return;
  }
  const Preprocessing& preprocessing = recipe_.preprocessing;
  const Example example = source_->read_patiently(index);
  if (example.pixels) return preprocess(*example.pixels, preprocessing, row);
  const ImageHeader header = read_header(example.file);
  render(example.file, header, evaluation_view(header.shape, preprocessing), preprocessing, row);
  if (!is_large(header.shape)) return;
  const int height = preprocessing.shape().height;
  Image finished(
      {height, static_cast<int>(std::ssize(row) / height), 1});  // the row's bytes, whatever their type
  std::memcpy(finished.row(0), row.data(), row.size());
  cache_->keep(finished_keys_ + index, finished);
}

}  // namespace resnet
