#pragma once

#include "models/convnext/shape.h"
#include "resnet/model.h"

/// ConvNeXt and its V2. Checkpoints store these names, so they never change:
///   stem/{conv1, conv2, norm}
///   stage2..4/{downsample_norm, downsample}
///   stage1..4/block1..n/{depthwise, norm, mlp1, response_norm, mlp2}
///   head/{norm, hidden}
///   classifier
namespace resnet {

/// `images` are normalised floats, [batch, H, W, C]. Throws UsageError if they are too small.
ModelOutputs build_convnext(const Scope& root, Value images, const ConvNextShape& shape,
                            double stochastic_depth);

}  // namespace resnet
