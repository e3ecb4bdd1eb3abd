#pragma once

#include "train/config/batches.h"
#include "train/config/plan.h"

namespace resnet {

/// A config, and which of its values nobody asked for: a file or a stored run had derived them.
struct TrainRequest {
  TrainConfig config;
  SettingNames derived;
  /// An empty `config.dtype` was given as auto, and so overrides the type of a recipe or a model's defaults.
  bool asks_for_auto_dtype = false;
  /// Frozen layers at the start run once on each image, which is then not augmented, if their activations fit
  /// on disk. Images must have one size throughout.
  bool may_store_activations = false;
};

/// Settles all that the request leaves open. It is a pure function: it reads no data, touches no device and
/// says nothing. A resumed run's request has been through `inherit`.
/// Throws if the settings contradict each other, the data or the origin.
Plan resolve(const TrainRequest& request, Dataset dataset, const Origin& origin, const DeviceFacts& device);

}  // namespace resnet
