#pragma once

#include "export/signatures.h"

namespace resnet::serve {

/// Throws Refusal if an image among `numbers` is on another scale than `kind` says, such as from 0 to 1. The
/// model would answer it, and be wrong. A dark image is told from such a one by its whole numbers.
void require_right_scale(std::span<const float> numbers, InputKind kind, const Preprocessing& preprocessing);

}  // namespace resnet::serve
