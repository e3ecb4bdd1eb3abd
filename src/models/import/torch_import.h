#pragma once

#include <string>

#include "checkpoint/checkpoint.h"
#include "formats/torch_file.h"
#include "models/import/torch_config.h"

namespace resnet {

/// A PyTorch state dictionary in torchvision's, timm's or transformers' naming. Where `config` has no
/// preprocessing it takes torchvision's, with a notice. `source` names the weights in messages.
Checkpoint import_torch(const std::string& source, TorchFile file, const TorchConfig& config);

}  // namespace resnet
