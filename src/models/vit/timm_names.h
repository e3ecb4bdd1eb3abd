#pragma once

#include <optional>
#include <string>

#include "models/vit/shape.h"

namespace resnet {

/// The network of that name in timm, without its image size and classes. Nothing for any other name.
std::optional<VitShape> vit_named(const std::string& name);

}  // namespace resnet
