#pragma once

#include <string>

#include "core/json.h"
#include "image/preprocessing.h"

/// The preprocessing that timm's and transformers' configs describe. `path` names the file in the Error for
/// one that we cannot apply exactly.
namespace resnet {

/// That of torchvision's ResNets, which nearly all who fine-tune them keep.
Preprocessing torchvision_preprocessing();

/// From timm's pretrained_cfg.
Preprocessing timm_pipeline(const std::string& path, const Json& settings);

/// From preprocessor_config.json. Older files do not name their processor, which `model_type` then implies.
Preprocessing transformers_pipeline(const std::string& path, const Json& processor,
                                    const std::string& model_type);

/// For a network that takes one channel or three, whatever its config gave statistics for. As in timm, three
/// are averaged, and one is repeated.
Preprocessing with_channels(Preprocessing preprocessing, int channels);

}  // namespace resnet
