#pragma once

#include "runtime/monitor.h"
#include "train/config/plan.h"

namespace resnet {

/// Trains the classifier alone on the features of a sample of the training images, so that a random one's
/// gradients never reach the pretrained body. It overwrites slots of the optimiser. Throws Interrupted.
void fit_classifier(Backend& backend, const Plan& plan, const Monitor& monitor);
int64_t classifier_sample_size(const Plan& plan);

}  // namespace resnet
