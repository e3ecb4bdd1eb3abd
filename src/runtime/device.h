#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "graph/backend.h"

namespace resnet {

struct DeviceOptions {
  /// "cpu", "gpu", "tpu", "xla-cpu", or "auto": a TPU or GPU whose plugin is installed, else the CPU.
  std::string device = "auto";
  /// For "cpu" and "xla-cpu". 0 means every core that the process may use.
  int threads = 0;
  /// For "cpu": cuts the work as for so many threads, to model a larger machine.
  std::optional<int> planned_threads;
  /// Devices that share each batch. 0 means every local GPU or TPU core, and one of anything else.
  int replicas = 0;
  /// The PJRT plugin's file. Empty means the one that pip installed.
  std::string pjrt_plugin;
  /// A folder that receives each program's StableHLO text.
  std::string dump_stablehlo;
  /// Whether images travel to the device with the batch as their last axis. By default, only to a TPU.
  std::optional<bool> transpose_input;
  Group* group = &solo();
  /// Some settings of PJRT plugins exist only as variables of the environment, which the library never sets
  /// itself. It calls this for each, while it opens the device. Without it, a notice names the variable, and
  /// a plugin that is not safe to load without one is refused.
  std::function<void(const std::string& name, const std::string& value)> set_environment;
};

/// Throws UsageError on options that contradict each other, and an Error that says what to install if the
/// device is absent. It never falls back to another device. `Backend::description` says which one it took.
std::unique_ptr<Backend> open_device(const DeviceOptions& options = {});

struct DeviceStatus {
  std::string name;  ///< as in `DeviceOptions::device`
  bool available = false;
  std::string detail;  ///< what was found, or else what is missing and the command that installs it
};

/// Every kind of device. Only looks at files: it loads no plugin.
std::vector<DeviceStatus> list_devices(const DeviceOptions& options = {});

/// True on a TPU's virtual machine, whether or not its plugin is installed.
bool machine_has_tpu();

}  // namespace resnet
