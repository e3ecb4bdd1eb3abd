#pragma once

#include "models/convnet/layout.h"
#include "resnet/model.h"

namespace resnet::convnet {

/// The graph of a valid layout. Kernels start as in PyTorch's models: normal, of variance 2 / fan-out.
ModelFunction model_function(Layout layout, double stochastic_depth);

}  // namespace resnet::convnet
