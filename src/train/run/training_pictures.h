#pragma once

#include "report/pictures.h"
#include "train/config/plan.h"

namespace resnet {

/// The first few images that the run trained on, as the model got them.
std::vector<ExamplePicture> training_pictures(const Plan& plan);

}  // namespace resnet
