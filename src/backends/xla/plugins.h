#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

/// Finding accelerators and their PJRT plugins, by looking at files alone.
namespace resnet::xla {

enum class Platform { Tpu, Gpu, Cpu };

/// As --device spells it: "tpu", "gpu" or "xla-cpu".
std::string_view device_name(Platform platform);

/// The command that installs the platform's plugin. `root` is where /dev, /proc and /sys are.
std::string_view install_command(Platform platform, const std::string& root = "/");

/// True if the machine has device files for a TPU or an NVIDIA GPU; always true of the CPU.
bool hardware_present(Platform platform, const std::string& root = "/");

/// Equal for two processes of one host if they number the same GPUs alike. Slurm may confine each to its own,
/// which each then knows as GPU 0.
std::string view_of_gpus(const std::string& root = "/");

/// Folders that pip may have installed into, likeliest first: PYTHONPATH, the active environment, the user's
/// own, and those of each Python on the PATH. Relative paths are left out, since plugins are code.
std::vector<std::string> package_folders();

/// With an NVIDIA driver too old for CUDA 13, the plugin for CUDA 12 comes first, wherever it is.
std::optional<std::string> find_plugin(Platform platform,
                                       const std::vector<std::string>& folders = package_folders(),
                                       const std::string& root = "/");

/// True if the file, with links followed, lies where pip puts the plugin for GPUs or the one for the CPU.
bool is_known_gpu_or_cpu_plugin(const std::string& path);

/// What a plugin is for, judging by its file's name.
Platform platform_of_plugin(const std::string& path);

}  // namespace resnet::xla
