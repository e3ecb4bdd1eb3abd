#pragma once

#include "backends/xla/pjrt.h"
#include "backends/xla/xla_backend.h"

/// What each platform's plugin needs around it, which Python sets up for JAX.
namespace resnet::xla {

/// Loads the plugin and opens its devices. Refuses to load libtpu on a machine with no TPU.
/// Back ends that are open together share one client.
std::shared_ptr<const Client> open_client(const XlaOptions& options);

/// Whether XLA_FLAGS, or the file that it names, has one of XLA's flags for repeatable results.
bool determinism_is_asked_for();

/// Loads libtpu as a compiler alone, told to ask no metadata server about the machine.
const PJRT_Api* load_tpu_compiler(const std::string& path, const SetEnvironment& set_environment);

/// A serialised CompileOptionsProto for one replica on each of these devices.
std::string compile_options(const XlaOptions& options, const std::vector<int>& device_ids);

}  // namespace resnet::xla
