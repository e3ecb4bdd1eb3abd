#pragma once

#include "models/family.h"
#include "models/vit/shape.h"

namespace resnet {

/// A vision transformer behind the interface that all families share.
ArchitecturePtr as_architecture(const VitShape& shape);

}  // namespace resnet
