#pragma once

#include "data/loader/loader.h"
#include "nn/averages.h"
#include "train/monitor.h"
#include "train/plan.h"

/// Putting a run's first values on the device.
namespace resnet {

/// Sets each variable from the origin where that applies, and else to its starting value. Frees the origin's
/// tensors on the way. Throws Error if they are not those of the plan's model.
void load_variables(Backend& backend, const std::vector<Variable>& variables, const Plan& plan,
                    Origin& origin);

/// Sets each average to its variable.
void restart_averages(Backend& backend, const Averages& averages);

/// Trains the classifier alone on the features of a sample of the training images, so that a random one's
/// gradients never reach the pretrained body. It overwrites slots of the optimiser. Throws Interrupted.
void fit_classifier(Backend& backend, const Plan& plan, Monitor& monitor);
int64_t classifier_sample_size(const Plan& plan);

/// `batch` with each example weighted by its class. No weights means all alike.
StepBatch weighted(const Batch& batch, const std::vector<float>& class_weights);

}  // namespace resnet
