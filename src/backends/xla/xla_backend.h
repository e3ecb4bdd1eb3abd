#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "backends/xla/plugins.h"
#include "graph/backend.h"

namespace resnet {

/// False if the build had no PJRT header. `make_xla_backend` is then not defined.
inline constexpr bool kBuiltWithXla = RESNET_WITH_XLA;

using SetEnvironment = std::function<void(const std::string& name, const std::string& value)>;

struct XlaOptions {
  xla::Platform platform = xla::Platform::Cpu;
  std::string plugin;                   ///< its file
  int replicas = 0;                     ///< 0 means every local GPU or TPU core, or one CPU device
  int threads = 0;                      ///< for the CPU plugin; 0 means every core
  std::string dump_folder;              ///< receives each program's StableHLO text
  std::optional<bool> transpose_input;  ///< by default, only on a TPU
  Group* group = &solo();
  SetEnvironment set_environment;  ///< as in `DeviceOptions`
};

/// The back end that compiles whole graphs through a PJRT plugin. Variables stay on the devices, and a run
/// returns before it ends, so that the next batch travels meanwhile.
std::unique_ptr<Backend> make_xla_backend(const XlaOptions& options);

}  // namespace resnet
