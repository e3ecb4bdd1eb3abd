#pragma once

namespace resnet {

enum class Split { Train, Validation, Test };

}  // namespace resnet
