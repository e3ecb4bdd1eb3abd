#pragma once

#include <string>
#include <string_view>

#include "core/json.h"
#include "models/convnet/layout.h"

namespace resnet::convnet {

/// See `Architecture::to_json`.
std::string serialize(const Layout& layout, std::string_view family);
/// See `Family::parse`. The layout has yet to be validated.
Layout parse_layout(const Json& fields);

}  // namespace resnet::convnet
