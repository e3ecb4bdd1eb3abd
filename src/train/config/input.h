#pragma once

#include "train/config/plan.h"

/// The parts of a plan that say what the network is fed. They are steps of `resolve`, in this order.
namespace resnet {

/// Keeps the origin's classes, and their order, if the data has the same ones.
void plan_classes(Plan& plan, const Origin& origin);
/// The preprocessing at --image_size, and the augmentation.
void plan_preprocessing(Plan& plan, TrainConfig& settings, const SettingNames& asked, const Origin& origin);
/// Needs the plan's length.
void plan_phases(Plan& plan, TrainConfig& settings, const Recipe& recipe);

}  // namespace resnet
