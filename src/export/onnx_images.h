#pragma once

#include "export/onnx_nodes.h"
#include "image/preprocessing.h"

namespace resnet {

/// Resizes and crops `image`, uint8 [height, width, channels], into a float32 batch of one from 0 to 255.
std::string add_preprocessing(OnnxNodes& nodes, const std::string& image, const Preprocessing& preprocessing);

}  // namespace resnet
