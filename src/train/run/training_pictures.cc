#include "train/run/training_pictures.h"

#include <algorithm>

#include "core/error.h"
#include "core/notice.h"
#include "data/classes.h"
#include "image/transforms/view.h"

namespace resnet {
namespace {

Image image_in(const Tensor& batch, int64_t row, const ImageShape& shape) {
  Image image(shape);
  for (int64_t i = 0; i < shape.values(); ++i)
    image.row(0)[i] = static_cast<uint8_t>(std::clamp(batch.at(row * shape.values() + i), 0.0, 255.0));
  return image;
}

}  // namespace

std::vector<ExamplePicture> training_pictures(const Plan& plan) {
  constexpr int kShown = 12, kQuality = 85;
  DataSplit split = plan.dataset.train;
  split.remote_bytes = 0;  // so that nothing is read ahead
  TrainingOrder order = plan.order;
  order.position = 0;
  order.mixing.run = kShown;
  const Phase& phase = plan.phases.back();
  // The classifier alone learns from evaluation's view.
  if (plan.step.classifier_only) order = {.seed = order.seed};
  const Preprocessing& preprocessing = plan.step.classifier_only ? phase.evaluation : phase.training;

  std::vector<ExamplePicture> pictures;
  try {
    const Batch batch = Loader(split, {preprocessing, kShown, plan.loader_threads}, order).next().value();
    for (int row = 0; row < kShown; ++row) {
      const int64_t index = batch.indices[row];
      const Image image = shrunk(image_in(batch.images, row, preprocessing.shape()), kThumbnailSide);
      pictures.push_back({split.name(index), encode_jpeg(image, kQuality),
                          describe_target(split.targets, index, plan.info.classes)});
    }
  } catch (const Error& error) {
    notice("The report lacks training images: {}.", error.what());
  }
  return pictures;
}

}  // namespace resnet
