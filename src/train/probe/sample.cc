#include "train/probe/sample.h"

#include <algorithm>
#include <optional>

#include "data/loader/sampler.h"
#include "image/transforms/view.h"
#include "io/file.h"

namespace resnet {
namespace {

/// How many of the first examples may be read. Each remote one costs the download of a piece of its shard, so
/// they must lie together.
int64_t examples_within_reach(const DataSplit& split) {
  constexpr int64_t kMostRemoteBytes = int64_t{128} << 20;
  if (split.remote_bytes <= kMostRemoteBytes) return split.size();
  return std::max<int64_t>(1, split.size() * kMostRemoteBytes / split.remote_bytes);
}

/// Does nothing if the example cannot be used.
void with_example(const DataSplit& split, int64_t index, FunctionRef<void(const Example&)> use) {
  try {
    use(split.source->read(index));
  } catch (const BadImage&) {
    return;
  } catch (const IoError&) {
    if (split.remote_bytes > 0) throw;  // it has been tried for minutes
  }
}

int64_t affordable_images(const DataSplit& split) {
  constexpr int64_t kFewestImages = 256, kMostImages = 2048;
  constexpr int64_t kPixelsInSecond = 500'000'000;
  constexpr int64_t kMeasured = 4;
  int64_t most_pixels = 1;
  for (int64_t index = 0; index < std::min(kMeasured, split.size()); ++index) {
    with_example(split, index, [&](const Example& example) {
      const ImageShape shape = example.pixels ? example.pixels->shape() : read_header(example.file).shape;
      most_pixels = std::max(most_pixels, shape.pixels());
    });
  }
  return std::clamp(kPixelsInSecond / most_pixels, kFewestImages, kMostImages);
}

/// Ascending. Images of no class count as a class of their own.
std::vector<int64_t> choose_examples(const DataSplit& split, int64_t classes, uint64_t seed) {
  constexpr int64_t kFewestOfClass = 4, kMostOfClass = 128;
  const int64_t quota = std::min(affordable_images(split) / classes, kMostOfClass);
  if (quota < kFewestOfClass) return {};
  const int64_t within_reach = examples_within_reach(split);
  const int32_t no_class[] = {static_cast<int32_t>(classes)};
  std::vector<int64_t> taken(classes + 1);
  std::vector<int64_t> chosen;
  for (int64_t position = 0; position < within_reach; ++position) {
    const int64_t index = shuffled_index(within_reach, seed, position);
    if (!split.targets.has(index)) continue;
    std::span<const int32_t> labels = split.classes_of(index);
    if (labels.empty()) labels = no_class;
    if (std::ranges::all_of(labels, [&](int32_t label) { return taken[label] >= quota; })) continue;
    for (const int32_t label : labels) ++taken[label];
    chosen.push_back(index);
  }
  std::ranges::sort(chosen);
  return chosen;
}

Image thumbnail_of(const Example& example, const ImageShape& shape, const PixelRules& rules) {
  const Preprocessing preprocessing = {.channels = shape.channels, .pixel_rules = rules};
  Image thumbnail(shape);
  const std::span<std::byte> out = std::as_writable_bytes(std::span(thumbnail.row(0), shape.values()));
  if (example.pixels) {
    render(*example.pixels, whole_view(example.pixels->shape(), shape.height, shape.width), preprocessing,
           out);
  } else {
    const ImageHeader header = read_header(example.file);
    View view = whole_view(header.shape, shape.height, shape.width);
    view.reduced_decoding = true;
    render(example.file, header, view, preprocessing, out);
  }
  return thumbnail;
}

}  // namespace

ThumbnailSample sample_thumbnails(const DataSplit& split, int64_t classes, const ImageShape& shape,
                                  const PixelRules& rules, uint64_t seed, ThreadPool& pool) {
  const std::vector<int64_t> chosen = choose_examples(split, classes, seed);
  std::vector<std::optional<Image>> thumbnails(chosen.size());
  pool.for_each(std::ssize(chosen), [&](int64_t i, int /*thread*/) {
    with_example(split, chosen[i],
                 [&](const Example& example) { thumbnails[i] = thumbnail_of(example, shape, rules); });
  });
  ThumbnailSample sample;
  std::vector<int64_t> usable;
  for (size_t i = 0; i < chosen.size(); ++i) {
    const std::optional<Image>& thumbnail = thumbnails[i];
    if (!thumbnail) continue;
    usable.push_back(chosen[i]);
    sample.thumbnails.push_back(*thumbnail);
  }
  sample.split = subset(split, usable);
  return sample;
}

}  // namespace resnet
