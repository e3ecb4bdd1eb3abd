#pragma once

#include "app/flags.h"
#include "runtime/device.h"

namespace resnet {

/// The flags that choose a device.
class DeviceFlags {
 public:
  void add_to(Flags& flags);
  /// Call it after `Flags::parse`.
  DeviceOptions options() const { return options_; }

 private:
  DeviceOptions options_;
};

}  // namespace resnet
