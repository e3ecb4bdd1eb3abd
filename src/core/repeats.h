#pragma once

#include "core/context.h"

namespace resnet {

/// `context`, in which a line is heard only once: for work that opens its data several times.
Context without_repeats(Context context);

}  // namespace resnet
