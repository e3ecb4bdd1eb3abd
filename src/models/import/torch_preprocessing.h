#pragma once

#include <string>

#include "core/json.h"
#include "image/preprocessing.h"

/// The preprocessing that timm's and transformers' configs describe. `path` names the file in the Error for
/// one that we cannot apply exactly.
namespace resnet {

/// From timm's pretrained_cfg.
Preprocessing timm_pipeline(const std::string& path, const Json& settings);

/// From preprocessor_config.json. Older files do not name their processor, which `model_type` then implies.
Preprocessing transformers_pipeline(const std::string& path, const Json& processor,
                                    const std::string& model_type);

}  // namespace resnet
