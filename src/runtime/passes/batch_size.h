#pragma once

#include <optional>

#include "graph/backend.h"

namespace resnet {

/// All that a plan may depend on of the hardware.
struct DeviceFacts {
  int replicas = 1;  ///< over all ranks
  bool is_accelerator = false;
};
inline DeviceFacts facts_of(const Backend& backend) {
  return {backend.all_replicas(), backend.is_accelerator()};
}

/// How many examples each replica takes at once by default: a function of the network and the kind of device.
int64_t comfortable_batch_size(const Graph& inference, const DeviceFacts& device);

/// The same for a pass over `examples` that trains nothing. `asked` is any --batch_size, over all replicas.
int64_t scoring_batch_size(const Graph& inference, const DeviceFacts& device, int64_t examples,
                           std::optional<int> asked = {});

/// On each replica, for a pass that computes features. It is what --fine_tune takes by default, and does not
/// depend on the number of images, so that all commands get the same bits and can share them.
int64_t feature_batch_size(const Graph& inference, const DeviceFacts& device);

}  // namespace resnet
