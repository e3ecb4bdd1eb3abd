#include "train/config/plan.h"

namespace resnet {

Network Plan::network_for(const Preprocessing& images) const {
  Network sized = network;
  sized.images = images_type(images);
  return sized;
}

LoaderOptions Plan::loading(const Preprocessing& images, int64_t batch_size, const Group& group) const {
  return {images, batch_size, loader_threads, group.rank(), group.size()};
}

StepBatch Plan::with_targets(const Batch& batch, const DataSplit& split) const {
  return {batch.images, task->targets(batch, split, std::ssize(info.classes), class_weights)};
}

}  // namespace resnet
