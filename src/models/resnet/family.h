#pragma once

#include "models/family.h"
#include "models/resnet/architecture.h"

namespace resnet {

/// A ResNet behind the interface that all families share.
ArchitecturePtr as_architecture(const ResNetArchitecture& resnet);

}  // namespace resnet
