#pragma once

#include "export/tensorflow_nodes.h"
#include "image/preprocessing.h"

namespace resnet::tf {

/// Adds to `graph` what turns a list of image files into float32 [N, H, W, C], from 0 to 255.
Output add_preprocessing(Graph& graph, const Output& files, const Preprocessing& preprocessing);

}  // namespace resnet::tf
