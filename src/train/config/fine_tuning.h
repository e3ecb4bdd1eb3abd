#pragma once

#include "train/config/plan.h"

namespace resnet {

/// The recipe that `settings` name. For training all layers of a pretrained network, its defaults are suited
/// to the origin's weights and to the data.
Recipe recipe_for(const TrainConfig& settings, const Origin& origin, const Dataset& data);

}  // namespace resnet
