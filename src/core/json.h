#pragma once

#include <nlohmann/json_fwd.hpp>

namespace resnet {

/// Only declared here. <nlohmann/json.hpp> costs seconds a file: include it in .cc files alone, and in few.
using Json = nlohmann::json;
/// Keeps an object's members in the order given.
using OrderedJson = nlohmann::ordered_json;

}  // namespace resnet
