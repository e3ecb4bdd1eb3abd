#pragma once

#include "app/cli/flags.h"

namespace resnet {

/// The original programs' flags for a device, which map onto ours.
class DeviceFlags {
 public:
  void add_to(Flags& flags);
  /// After parsing. Throws UsageError if flags contradict each other, and an Error with the steps to get a
  /// TPU if they ask for one that this machine lacks.
  void apply(DeviceConfig& config) const;
  /// Takes --gcp_project for a table's project, if that is not named.
  void apply_project(DataConfig& config) const;

 private:
  bool names_a_tpu() const;
  std::string chosen_device(std::string device) const;
  void require_local_tpu() const;

  std::optional<int> num_gpus_;
  std::optional<bool> use_tpu_;
  std::string tpu_, tpu_zone_, gcp_project_;
};

}  // namespace resnet
