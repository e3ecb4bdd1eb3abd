#include "runtime/device.h"

#include "backends/cpu/cpu_backend.h"
#include "backends/cpu/simd/target.h"
#include "backends/xla/xla_backend.h"
#include "core/error.h"
#include "core/machine.h"
#include "core/notice.h"
#include "io/file.h"

namespace resnet {
namespace {

using xla::Platform;

constexpr Platform kPlatforms[] = {Platform::Gpu, Platform::Tpu, Platform::Cpu};

std::optional<std::string> plugin_for(Platform platform, const DeviceOptions& options) {
  const bool named = !options.pjrt_plugin.empty() &&
                     (options.device == xla::device_name(platform) ||
                      (options.device == "auto" && xla::platform_of_plugin(options.pjrt_plugin) == platform));
  return named ? options.pjrt_plugin : xla::find_plugin(platform);
}

DeviceStatus status_of(Platform platform, const DeviceOptions& options) {
  const std::optional<std::string> plugin = plugin_for(platform, options);
  // A plugin that the user names may drive another maker's GPU.
  const bool vouched = platform == Platform::Gpu && plugin == options.pjrt_plugin;
  std::string missing;
  const auto lacks = [&](const std::string& what) { missing += (missing.empty() ? "" : "; ") + what; };
  if (!vouched && !xla::hardware_present(platform)) {
    lacks(platform == Platform::Tpu ? "this machine has no TPU" : "this machine shows no NVIDIA GPU");
  }
  if (!kBuiltWithXla) lacks("this build has no XLA (add it: scripts/build --xla)");
  if (!plugin && (kBuiltWithXla || platform != Platform::Cpu)) {
    lacks(fmt::format("no plugin found (install it: {})", xla::install_command(platform)));
  }
  if (plugin && !is_file(*plugin)) lacks(fmt::format("the plugin {} is no file", *plugin));
  return {std::string(xla::device_name(platform)), missing.empty(),
          missing.empty() ? plugin.value_or("") : missing};
}

// Nothing stands for our own CPU back end.
std::optional<Platform> choose_platform(const DeviceOptions& options) {
  if (options.device == "cpu") return std::nullopt;
  for (Platform platform : kPlatforms) {
    if (options.device == xla::device_name(platform)) return platform;
  }
  if (options.device != "auto")
    fail_usage("there is no device '{}'; use auto, cpu, gpu, tpu or xla-cpu", options.device);
  if (!options.pjrt_plugin.empty()) return xla::platform_of_plugin(options.pjrt_plugin);
  for (Platform platform : {Platform::Tpu, Platform::Gpu}) {
    if (!xla::hardware_present(platform)) continue;
    const DeviceStatus status = status_of(platform, options);
    if (status.available) return platform;
    notice("not using this machine's {}: {}", status.name, status.detail);
  }
  return std::nullopt;
}

std::unique_ptr<Backend> open_processor(const DeviceOptions& options) {
  const auto refuse = [](bool asked, const char* what) {
    if (asked)
      fail_usage("{} needs --device gpu, tpu or xla-cpu, but the device is cpu; see `resnet info`", what);
  };
  refuse(options.replicas > 1, "using several devices");
  refuse(!options.pjrt_plugin.empty(), "--pjrt_plugin");
  refuse(!options.dump_stablehlo.empty(), "--dump_stablehlo");
  if (options.transpose_input == true)
    notice("--transpose_input has no effect on the cpu device, which has no transfer");
  return make_cpu_backend(
      {.threads = options.threads, .group = options.group, .planned_threads = options.planned_threads});
}

std::unique_ptr<Backend> open_plugin(Platform platform, const DeviceOptions& options) {
  const DeviceStatus status = status_of(platform, options);
  if constexpr (kBuiltWithXla) {
    if (status.available) {
      try {
        return make_xla_backend({platform, status.detail, options.replicas, options.threads,
                                 options.dump_stablehlo, options.transpose_input, options.group,
                                 options.set_environment});
      } catch (const UsageError&) {
        throw;
      } catch (const Error& error) {
        fail("cannot use the device {}: {}; or pass --device cpu", status.name, error.what());
      }
    }
  }
  fail("cannot use the device {}: {}; or pass --device cpu", status.name, status.detail);
}

// Threads that share a core spend their time waiting for each other, and each takes memory of its own.
int usable_threads(int asked) {
  constexpr int kAlwaysAllowed = 64, kForEachCore = 4;
  const int cores = available_cores();
  if (asked <= std::max(kAlwaysAllowed, kForEachCore * cores)) return asked;
  notice("{} threads are far more than the {} cores can run, so each core gets one.", asked, cores);
  return cores;
}

}  // namespace

std::unique_ptr<Backend> open_device(const DeviceOptions& options) {
  if (options.replicas < 0 || options.threads < 0)
    fail_usage("the numbers of devices and threads cannot be negative");
  const std::optional<Platform> platform = choose_platform(options);
  DeviceOptions usable = options;
  usable.threads = usable_threads(options.threads);
  return platform ? open_plugin(*platform, usable) : open_processor(usable);
}

std::vector<DeviceStatus> list_devices(const DeviceOptions& options) {
  std::vector<DeviceStatus> devices = {
      {"cpu", true, fmt::format("{} cores, {}", available_cores(), cpu::instruction_set_in_use())}};
  for (Platform platform : kPlatforms) devices.push_back(status_of(platform, options));
  return devices;
}

bool machine_has_tpu() { return xla::hardware_present(Platform::Tpu); }

}  // namespace resnet
