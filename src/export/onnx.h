#pragma once

#include <string>

#include "checkpoint/checkpoint.h"

namespace resnet {

enum class OnnxInput {
  Prepared,  ///< "images": float32 [batch, H, W, C], resized and cropped, from 0 to 255
  AnySize,   ///< "image": uint8 [height, width, C]. Such a file also gives the "labels"
};

/// The bytes of an ONNX file that gives "logits", the task's outputs and any "features". Its metadata has the
/// class names, and any preprocessing that is left to the client.
std::string onnx_file(const Checkpoint& model, OnnxInput input = OnnxInput::Prepared);

}  // namespace resnet
