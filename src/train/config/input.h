#pragma once

#include "train/config/plan.h"

/// The parts of a plan that say what the network is fed. They are steps of `resolve`, in this order.
namespace resnet {

/// A recipe's augmentation with the settings' changes. They have the table's defaults. Throws UsageError.
Augmentation augmentation_as_asked(Augmentation augmentation, const TrainConfig& settings,
                                   const ImageShape& input);

/// Keeps the origin's classes, and their order, if the data has the same ones.
void plan_classes(Plan& plan, const Origin& origin);
/// The preprocessing at --image_size, and the augmentation.
void plan_preprocessing(Plan& plan, TrainConfig& settings, const SettingNames& asked, const Recipe& recipe,
                        const Origin& origin);
/// Needs the plan's length.
void plan_phases(Plan& plan, TrainConfig& settings, const Recipe& recipe);

}  // namespace resnet
