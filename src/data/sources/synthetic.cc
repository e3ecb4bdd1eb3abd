#include <algorithm>
#include <cmath>

#include "core/random.h"
#include "data/classes.h"
#include "data/sources/memory_split.h"
#include "data/sources/readers.h"

namespace resnet {
namespace {

constexpr int kDefaultSide = 224;
constexpr int kDefaultClasses = 1000;
constexpr int64_t kTrainImages = 1024;
constexpr int64_t kValidationImages = 128;

/// Noise as the official program makes it: a normal of mean 127 and deviation 60, cut at two deviations.
/// The images overlap, each a pixel further along, so that they take the memory of one.
DataSplit synthetic_split(std::string_view name, int64_t count, ImageShape shape, int classes) {
  Random random({hash_name(name)});
  ImageBlock block = {.path = std::string(name), .shape = shape, .stride = shape.channels};
  block.bytes = std::make_shared<std::string>(shape.values() + count * block.stride, '\0');
  for (char& value : *block.bytes) {
    double deviations = random.normal();
    while (std::abs(deviations) > 2) deviations = random.normal();
    value = static_cast<char>(std::lrint(127 + 60 * deviations));
  }
  for (int64_t i = 0; i < count; ++i) block.labels.push_back(static_cast<int32_t>(random.below(classes)));
  return memory_split({block});
}

}  // namespace

std::optional<Contents> open_synthetic(const DataRequest& request) {
  const int side = request.options.image_size.value_or(kDefaultSide);
  const int classes = request.options.config.num_label_classes.value_or(
      request.for_evaluation() ? std::ssize(*request.model_classes) : kDefaultClasses);
  const ImageShape shape = {side, side, 3};
  return Contents{
      .dataset = {.kind = "synthetic data",
                  .train = synthetic_split("synthetic training data", kTrainImages, shape, classes),
                  .validation =
                      synthetic_split("synthetic validation data", kValidationImages, shape, classes),
                  .class_names = numbered_classes(classes),
                  .image_shape = shape,
                  .synthetic = true},
      .origin = "--use_synthetic_data"};
}

}  // namespace resnet
