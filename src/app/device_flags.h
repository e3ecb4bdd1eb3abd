#pragma once

#include "app/flags.h"
#include "runtime/device.h"

namespace resnet {

/// The flags that choose a device: --device, and the original programs' flags, which map onto it.
class DeviceFlags {
 public:
  void add_to(Flags& flags);
  /// Call it after `Flags::parse`. Throws UsageError if flags contradict each other, and an Error with the
  /// steps to get a TPU if they ask for one that this machine lacks.
  DeviceOptions options(Group& group = solo()) const;

 private:
  bool names_a_tpu() const;
  void require_local_tpu() const;

  DeviceOptions options_;
  std::optional<int> num_gpus_, num_cores_;
  std::optional<bool> use_tpu_;
  std::string tpu_, tpu_zone_, gcp_project_;
};

}  // namespace resnet
