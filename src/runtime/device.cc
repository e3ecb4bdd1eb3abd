#include "runtime/device.h"

#include "core/error.h"
#include "core/machine.h"

#if __has_include("backends/cpu/cpu_backend.h")
#include "backends/cpu/cpu_backend.h"
#else
#include "backends/reference/reference_backend.h"
#endif

namespace resnet {

std::unique_ptr<Backend> open_device(const DeviceOptions& options) {
  if (options.device != "auto" && options.device != "cpu")
    fail("this build has no device '{}'", options.device);
#if __has_include("backends/cpu/cpu_backend.h")
  return make_cpu_backend({.threads = options.threads});
#else
  return make_reference_backend();
#endif
}

std::vector<DeviceStatus> list_devices(const DeviceOptions& /*options*/) {
  return {{"cpu", true, fmt::format("{} cores", available_cores())}};
}

}  // namespace resnet
