#pragma once

#include <string>

#include "checkpoint/checkpoint.h"

namespace resnet {

/// The bytes of an ONNX file from "images" (float32 [batch, H, W, C], from 0 to 255) to "logits",
/// "probabilities" and any "features", with the class names and the preprocessing in its metadata.
std::string onnx_file(const Checkpoint& model);

}  // namespace resnet
