#pragma once

#include <string>

#include "checkpoint/checkpoint.h"

namespace resnet {

/// The bytes of a saved_model.pb with the weights as constants, and the signatures of export/signatures.h.
std::string saved_model_file(const Checkpoint& model, bool predict_takes_bytes);

}  // namespace resnet
