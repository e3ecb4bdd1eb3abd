#include "data/tools/pixel_range.h"

#include <algorithm>
#include <cmath>

#include "core/error.h"
#include "core/notice.h"
#include "data/loader/sampler.h"
#include "image/codecs/decode.h"
#include "image/codecs/levels.h"
#include "io/file.h"

namespace resnet {
namespace {

/// Of 8, 10, 12, 14 and 16 bits. Odd numbers of bits are rare, and more likely a dim sample of the next.
constexpr double kUsualWhites[] = {255, 1023, 4095, 16383, 65535};
/// What a quarter and a sixteenth of a range come to, as 14 and 12 bits do in 16.
constexpr double kDimLevels = 64, kBlackLevels = 16;

/// An image of more than 8 bits a sample that is not of one value.
struct DeepImage {
  PixelRange values;  ///< the least and the greatest, as stored
  /// The same as levels, without a range. Nothing if it is then refused, for floats outside 0 to 1.
  std::optional<PixelRange> levels;
  bool has_floats = false;

  /// False if the file has a white of its own below 16 bits' (a maxval or a MaxSampleValue).
  bool needs_range() const {
    constexpr double kValuesInLevel = 256;
    return has_floats || !levels ||
           levels->high - levels->low <= (values.high - values.low) / kValuesInLevel + 1;
  }
};

double width_of(const PixelRange& range) { return range.high - range.low; }

PixelRange joined(const std::optional<PixelRange>& a, const PixelRange& b) {
  return a ? PixelRange{std::min(a->low, b.low), std::max(a->high, b.high)} : b;
}

PixelRange levels_of(const Image& image) {
  std::optional<PixelRange> levels;
  for (int y = 0; y < image.height(); ++y) {
    const auto [low, high] = std::ranges::minmax(std::span(image.row(y), image.row_bytes()));
    levels = joined(levels, {static_cast<double>(low), static_cast<double>(high)});
  }
  return levels.value_or(PixelRange());
}

std::optional<DeepImage> measure(std::string_view file, const ImageHeader& header, const Bands& bands) {
  const std::optional<PixelRange> values = stored_values(file, bands);
  if (!values || width_of(*values) == 0) return std::nullopt;
  DeepImage image = {.values = *values, .has_floats = header.samples == SampleType::Float};
  try {
    image.levels = levels_of(decode_image(
        file, {.channels = header.shape.channels, .rules = {.on_white = false, .bands = bands}}));
  } catch (const BadImage&) {
    if (!image.has_floats) throw;
  }
  return image;
}

void sample_split(const DataSplit& split, const Bands& bands, std::vector<DeepImage>& images) {
  // A few show whether there are deep images at all. Each remote one may cost a piece of its shard.
  constexpr int64_t kFewLocal = 32, kMostLocal = 256, kFewRemote = 2, kMostRemote = 32;
  constexpr int64_t kMostPixels = 256'000'000;
  const bool remote = split.remote_bytes > 0;
  int64_t wanted = remote ? kFewRemote : kFewLocal;
  int64_t pixels = 0;
  for (int64_t i = 0; i < std::min(split.size(), wanted) && pixels < kMostPixels; ++i) {
    try {
      const Example example = split.source->read(shuffled_index(split.size(), /*seed=*/0, i));
      if (example.pixels) return;
      const ImageHeader header = read_header(example.file);
      if (header.samples == SampleType::Byte) continue;
      wanted = remote ? kMostRemote : kMostLocal;
      pixels += header.shape.pixels();
      if (const std::optional<DeepImage> image = measure(example.file, header, bands))
        images.push_back(*image);
    } catch (const BadImage&) {
      continue;  // whoever reads it next reports it
    } catch (const IoError&) {
      if (remote) throw;  // it has been tried for minutes
    }
  }
}

std::vector<DeepImage> sample_deep_images(const Dataset& data, const Bands& bands) {
  std::vector<DeepImage> images;
  if (data.synthetic) return images;
  sample_split(data.train, bands, images);
  sample_split(data.validation, bands, images);
  return images;
}

/// Of images that must not be none.
PixelRange all_values(const std::vector<DeepImage>& images) {
  PixelRange values = images.front().values;
  for (const DeepImage& image : images) values = joined(values, image.values);
  return values;
}

/// Whether the images would be refused, or all be dim, under the ranges of their types.
bool lack_a_range(const std::vector<DeepImage>& images) {
  std::optional<PixelRange> levels;
  for (const DeepImage& image : images) {
    if (!image.levels) return true;
    if (image.needs_range()) levels = joined(levels, *image.levels);
  }
  return levels && width_of(*levels) <= kDimLevels;
}

/// That of the fewest bits that hold the values, if they fill much of it.
std::optional<PixelRange> range_of_bits(const PixelRange& values) {
  const double* white = std::ranges::lower_bound(kUsualWhites, values.high);
  if (values.low < 0 || white == std::end(kUsualWhites) || width_of(values) < *white / 4) return std::nullopt;
  return PixelRange{0, *white};
}

double levels_spanned(const PixelRange& values, const PixelRange& range) {
  return level_of(values.high, range) - level_of(values.low, range);
}

/// Black images among bright ones may be dark scenes, or come from a camera with fewer bits.
int64_t count_black(const std::vector<DeepImage>& images, const std::optional<PixelRange>& range) {
  return std::ranges::count_if(images, [&](const DeepImage& image) {
    if (range) return level_of(image.values.high, *range) <= kBlackLevels;
    return image.needs_range() && image.levels && image.levels->high <= kBlackLevels;
  });
}

}  // namespace

InferredRange infer_pixel_range(const Dataset& data, const Bands& bands) {
  const std::vector<DeepImage> images = sample_deep_images(data, bands);
  if (images.empty()) return {};
  const PixelRange values = all_values(images);
  const auto in_doubt = [&](const std::string& cause) {
    return InferredRange{
        .doubt =
            fmt::format("{0} sampled images of more than 8 bits hold values from {1:g} to {2:g}, {3}; give "
                        "the values of black and white, such as --pixel_range {1:g},{2:g}",
                        images.size(), values.low, values.high, cause)};
  };
  const bool lacking = lack_a_range(images);
  const std::optional<PixelRange> range = lacking ? range_of_bits(values) : std::nullopt;
  if (lacking && !range) return in_doubt("which fill neither their type's range nor that of 8 to 16 bits");
  if (const int64_t black = count_black(images, range); 4 * black >= std::ssize(images))
    return in_doubt(fmt::format("but {} of them would be nearly black, and may have fewer bits", black));
  return {.range = range};
}

std::optional<PixelRange> adopt_pixel_range(const Dataset& data, const Bands& bands) {
  const auto [range, doubt] = infer_pixel_range(data, bands);
  if (!doubt.empty()) fail("{} and others: {}", data.train.name(0), doubt);
  if (range)
    notice("--pixel_range is {:g}, since the sampled images fill that range and not their type's.",
           range->high);
  return range;
}

void require_range_suits(const PixelRange& range, const Dataset& data, const Bands& bands) {
  const std::vector<DeepImage> images = sample_deep_images(data, bands);
  if (images.empty()) return;
  // A window, such as a CT scan's, is meant to clip. The range of a number of bits is not.
  const bool is_of_bits = range.low == 0 && std::ranges::count(kUsualWhites, range.high) > 0;
  const int64_t too_bright = std::ranges::count_if(
      images, [&](const DeepImage& image) { return is_of_bits && image.values.high > 2 * range.high; });
  const PixelRange values = all_values(images);
  if (levels_spanned(values, range) > kBlackLevels && 2 * too_bright <= std::ssize(images)) return;
  fail(
      "{} and others: hold values from {:g} to {:g}, but the pretrained model's range is {:g} to {:g}; give "
      "the values of black and white as --pixel_range LOW,HIGH",
      data.train.name(0), values.low, values.high, range.low, range.high);
}

}  // namespace resnet
