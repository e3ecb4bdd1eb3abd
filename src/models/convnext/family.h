#pragma once

#include "models/convnext/shape.h"
#include "models/family.h"

namespace resnet {

/// A ConvNeXt behind the interface that all families share.
ArchitecturePtr as_architecture(const ConvNextShape& shape);

}  // namespace resnet
