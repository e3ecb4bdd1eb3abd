#pragma once

#include <functional>
#include <vector>

#include "checkpoint/checkpoint.h"
#include "graph/backend.h"
#include "image/transforms/rearrangement.h"

/// Test-time augmentation: a model's outputs, averaged over several views of each image.
namespace resnet {

using Views = std::vector<Rearrangement>;

/// The flips and turns that the model was trained with. If those are only one or two, each is also shifted
/// both ways along the diagonal. Posts a notice that names them.
Views test_time_views(const CheckpointInfo& model);

/// The mean of the float32 tensors that `run` gives for each view of `images`, [N, H, W, C]. With no views,
/// what it gives for the images as they are.
TensorMap mean_over_views(const Tensor& images, const Views& views,
                          const std::function<TensorMap(const Tensor& images)>& run);

}  // namespace resnet
