#pragma once

#include "train/config/resolve.h"

namespace resnet {

/// Gives a new run the --pixel_range and --bands that it lacks: those of the data's conversion, else the
/// pretrained model's, else what the images show. Throws Error if only the user can tell. A resumed run keeps
/// what it had. Collective.
void settle_pixel_rules(TrainRequest& request, const Dataset& data, const Origin& origin, Group& group);

/// Warns of what `survey_pixels` finds in the training images, as the plan will read them.
void warn_about_pixels(const Plan& plan);

}  // namespace resnet
