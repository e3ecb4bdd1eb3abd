#pragma once

#include <optional>
#include <string_view>

#include "models/convnext/shape.h"

namespace resnet {

/// The network of that name in timm, without its classes. Nothing for any other name.
std::optional<ConvNextShape> convnext_named(std::string_view name);

}  // namespace resnet
