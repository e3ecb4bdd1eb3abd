#pragma once

#include "train/config/plan.h"

namespace resnet {

/// Warns of what `survey_pixels` finds in the training images, as the plan will read them.
void warn_about_pixels(const Plan& plan);

}  // namespace resnet
