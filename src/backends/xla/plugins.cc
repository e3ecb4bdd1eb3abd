#include "backends/xla/plugins.h"

#include <unistd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <fstream>
#include <sstream>

#include "core/environment.h"
#include "io/file.h"
#include "io/text.h"

namespace resnet::xla {
namespace {

using Paths = std::vector<std::string>;

// The entries of `folder` whose names begin with `prefix`. A folder that cannot be read has none.
Paths entries(const std::string& folder, std::string_view prefix = {}) {
  Paths paths;
  try {
    for (const std::string& name : list_folder(folder)) {
      if (name.starts_with(prefix)) paths.push_back(join_path(folder, name));
    }
  } catch (const IoError&) {
    return {};
  }
  return paths;
}

bool has_numbered_entry(const std::string& folder, std::string_view prefix) {
  return std::ranges::any_of(entries(folder, prefix), [&](const std::string& path) {
    const std::string number = base_name(path).substr(prefix.size());
    return !number.empty() && number.find_first_not_of("0123456789") == std::string::npos;
  });
}

// Other hardware uses the same device files, and Google's virtual disks, network cards and displays (PCI
// classes 1 to 3) the same vendor.
bool is_tpu_function(const std::string& pci_device) {
  try {
    const std::string kind = read_file(join_path(pci_device, "class")).substr(0, 4);
    return read_file(join_path(pci_device, "vendor")).starts_with("0x1ae0") && kind > "0x03";
  } catch (const IoError&) {
    return false;
  }
}

bool tpu_present(const std::string& root) {
  return (has_numbered_entry(join_path(root, "dev"), "accel") ||
          has_numbered_entry(join_path(root, "dev/vfio"), "")) &&
         std::ranges::any_of(entries(join_path(root, "sys/bus/pci/devices")), is_tpu_function);
}

bool gpu_present(const std::string& root) {
  const char* visible = std::getenv("CUDA_VISIBLE_DEVICES");
  if (visible != nullptr && (visible[0] == '\0' || visible[0] == '-')) return false;
  const std::string devices = join_path(root, "dev");
  const bool under_windows =
      !entries(devices, "dxg").empty() && !entries(join_path(root, "usr/lib/wsl/lib"), "libcuda").empty();
  return under_windows || !entries(devices, "nvidiactl").empty() || has_numbered_entry(devices, "nvidia");
}

Paths absolute_paths_in(const char* variable) {
  std::istringstream list(environment(variable));
  Paths paths;
  for (std::string path; std::getline(list, path, ':');) {
    if (path.starts_with('/')) paths.push_back(path);
  }
  return paths;
}

Paths python_prefixes() {
  Paths prefixes = absolute_paths_in("VIRTUAL_ENV");
  std::ranges::copy(absolute_paths_in("CONDA_PREFIX"), std::back_inserter(prefixes));
  for (const std::string& home : absolute_paths_in("HOME")) prefixes.push_back(join_path(home, ".local"));
  for (const std::string& programs : absolute_paths_in("PATH")) {
    prefixes.push_back(parent_path(programs));
    if (base_name(programs) != "shims") continue;
    // pyenv's stand-ins for its Pythons.
    std::ranges::copy(entries(join_path(parent_path(programs), "versions")), std::back_inserter(prefixes));
  }
  prefixes.insert(prefixes.end(), {"/usr/local", "/usr"});
  return prefixes;
}

// The first line is such as "NVRM version: NVIDIA UNIX x86_64 Kernel Module  550.54.15  Tue Mar  5 ...".
bool driver_predates_cuda_13(const std::string& root) {
  constexpr int kFirstDriverOfCuda13 = 580;
  std::ifstream words(join_path(root, "proc/driver/nvidia/version"));
  for (std::string word; words >> word;) {
    const std::optional<int64_t> major = parse_integer(word.substr(0, word.find('.')));
    if (major) return *major < kFirstDriverOfCuda13;
  }
  return false;
}

constexpr const char* kCuda12Plugin = "jax_plugins/xla_cuda12/xla_cuda_plugin.so";

std::optional<std::string> find_first(const Paths& files, const Paths& folders) {
  for (const std::string& folder : folders) {
    for (const std::string& file : files) {
      std::string path = join_path(folder, file);
      if (std::ranges::count(entries(parent_path(path)), path) == 1) return path;
    }
  }
  return std::nullopt;
}

Paths plugin_files(Platform platform) {
  if (platform == Platform::Tpu) return {"libtpu/libtpu.so"};
  if (platform == Platform::Cpu) return {"xla_plugins/xla_cpu_pjrt/xla_cpu_pjrt.so"};
  return {"jax_plugins/xla_cuda13/xla_cuda_plugin.so", kCuda12Plugin};
}

}  // namespace

std::string_view device_name(Platform platform) {
  return platform == Platform::Tpu ? "tpu" : platform == Platform::Gpu ? "gpu" : "xla-cpu";
}

std::string_view install_command(Platform platform, const std::string& root) {
  if (platform == Platform::Tpu) return "pip install libtpu";
  if (platform == Platform::Cpu) return "scripts/build --xla";
  return driver_predates_cuda_13(root) ? "pip install 'jax[cuda12]'" : "pip install 'jax[cuda13]'";
}

bool hardware_present(Platform platform, const std::string& root) {
  return platform == Platform::Cpu || (platform == Platform::Tpu ? tpu_present(root) : gpu_present(root));
}

std::string view_of_gpus(const std::string& root) {
  std::string view = environment("CUDA_VISIBLE_DEVICES");
  // A control group leaves the files of the others in sight, but denies access to them.
  for (const std::string& device : entries(join_path(root, "dev"), "nvidia")) {
    const bool is_gpu = parse_integer(base_name(device).substr(std::strlen("nvidia"))).has_value();
    if (is_gpu && access(device.c_str(), R_OK | W_OK) == 0) view += " " + base_name(device);
  }
  return view;
}

Paths package_folders() {
  Paths folders = absolute_paths_in("PYTHONPATH");
  for (const std::string& prefix : python_prefixes()) {
    for (const char* libraries : {"lib", "lib64"}) {
      for (const std::string& python : entries(join_path(prefix, libraries), "python3")) {
        folders.push_back(join_path(python, "site-packages"));
        folders.push_back(join_path(python, "dist-packages"));
      }
    }
  }
  // Where scripts/build --xla installs.
  if (const std::string cache = environment("XDG_CACHE_HOME", environment("HOME") + "/.cache");
      cache.starts_with('/'))
    folders.push_back(join_path(cache, "resnet/xla"));
  return folders;
}

std::optional<std::string> find_plugin(Platform platform, const Paths& folders, const std::string& root) {
  // The other may still work there, with NVIDIA's package for forward compatibility.
  if (platform == Platform::Gpu && driver_predates_cuda_13(root)) {
    if (std::optional<std::string> older = find_first({kCuda12Plugin}, folders)) return older;
  }
  return find_first(plugin_files(platform), folders);
}

bool is_known_gpu_or_cpu_plugin(const std::string& path) {
  const std::string real_path = canonical_path(path);
  const auto is_this_file = [&](const std::string& file) { return real_path.ends_with("/" + file); };
  return std::ranges::any_of(plugin_files(Platform::Gpu), is_this_file) ||
         std::ranges::any_of(plugin_files(Platform::Cpu), is_this_file);
}

Platform platform_of_plugin(const std::string& path) {
  const std::string names = base_name(path) + "/" + base_name(canonical_path(path));
  if (names.find("libtpu") != std::string::npos) return Platform::Tpu;
  return names.find("cpu") != std::string::npos ? Platform::Cpu : Platform::Gpu;
}

}  // namespace resnet::xla
