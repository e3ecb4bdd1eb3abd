#pragma once

#include <nlohmann/json_fwd.hpp>

namespace resnet {

/// Only declared here. <nlohmann/json.hpp> costs seconds a file: include it in .cc files alone, and in few.
using Json = nlohmann::json;

}  // namespace resnet
