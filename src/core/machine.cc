#include "core/machine.h"

#include <fmt/core.h>
#include <sched.h>
#include <sys/resource.h>

#include <unistd.h>
#include <algorithm>
#include <climits>
#include <cmath>
#include <fstream>
#include <thread>

namespace resnet {
namespace {

int core_limit = INT_MAX;

// The size on the line "`key` 123 kB" of a file in /proc.
std::optional<int64_t> proc_bytes(const char* path, std::string_view key) {
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    if (line.starts_with(key)) return std::stoll(line.substr(key.size())) * 1024;
  }
  return std::nullopt;
}

template <class T>
void tighten(std::optional<T>& limit, T value) {
  if (value > 0 && (!limit || value < *limit)) limit = value;
}

// "max" and -1 both mean no limit: the first fails to parse, and the second is not positive.
void read_group(const std::string& folder, CgroupLimits& limits) {
  double quota = 0;
  double period = 0;
  if (std::ifstream(folder + "/cpu.max") >> quota >> period ||
      (std::ifstream(folder + "/cpu.cfs_quota_us") >> quota &&
       std::ifstream(folder + "/cpu.cfs_period_us") >> period)) {
    tighten(limits.cores, quota / period);
  }
  int64_t bytes = 0;
  if (std::ifstream(folder + "/memory.max") >> bytes ||
      std::ifstream(folder + "/memory.limit_in_bytes") >> bytes) {
    tighten(limits.memory_bytes, bytes);
  }
}

}  // namespace

CgroupLimits cgroup_limits(const std::string& membership_file, const std::string& mount) {
  CgroupLimits limits;
  std::ifstream file(membership_file);
  for (std::string id, controllers, path;
       std::getline(file, id, ':') && std::getline(file, controllers, ':') && std::getline(file, path);) {
    // In a container the group is mounted as the root, so the walk must go all the way up.
    for (;; path.erase(path.rfind('/'))) {
      read_group(mount + "/" + controllers + path, limits);
      if (path.find('/') == std::string::npos) break;
    }
  }
  return limits;
}

int available_cores() {
  cpu_set_t mask;
  int cores = sched_getaffinity(0, sizeof mask, &mask) == 0
                  ? CPU_COUNT(&mask)
                  : static_cast<int>(std::thread::hardware_concurrency());
  if (const auto quota = cgroup_limits().cores) cores = std::min(cores, static_cast<int>(std::ceil(*quota)));
  return std::max(std::min(cores, core_limit), 1);
}

void limit_cores(int cores) { core_limit = cores; }

int64_t available_memory() {
  int64_t bytes = proc_bytes("/proc/meminfo", "MemAvailable:").value_or(INT64_MAX);
  if (const auto limit = cgroup_limits().memory_bytes) {
    bytes = std::min(bytes, *limit - proc_bytes("/proc/self/status", "RssAnon:").value_or(0));
  }
  rlimit space{};
  if (getrlimit(RLIMIT_AS, &space) == 0 && space.rlim_cur != RLIM_INFINITY) {
    const int64_t mapped = proc_bytes("/proc/self/status", "VmSize:").value_or(0);
    bytes = std::min(bytes, static_cast<int64_t>(space.rlim_cur) - mapped);
  }
  return std::max<int64_t>(bytes, 0);
}

int64_t peak_resident_memory() { return proc_bytes("/proc/self/status", "VmHWM:").value_or(0); }

CoreCaches core_caches(const std::string& folder) {
  CoreCaches caches;
  for (int index = 0;; ++index) {
    const auto file = [&](const char* name) {
      return std::ifstream(fmt::format("{}/index{}/{}", folder, index, name));
    };
    int level = 0;
    std::string type;
    int64_t kibibytes = 0;
    if (!(file("level") >> level && file("type") >> type && file("size") >> kibibytes)) return caches;
    if (type == "Instruction") continue;
    if (level == 1) caches.l1_bytes = kibibytes << 10;
    if (level == 2) caches.l2_bytes = kibibytes << 10;
  }
}

std::string format_bytes(int64_t bytes) {
  if (bytes < 1024) return fmt::format("{} bytes", bytes);
  double size = static_cast<double>(bytes) / 1024;
  const char* unit = "KMGTPE";
  while (size >= 1024) {
    size /= 1024;
    ++unit;
  }
  return fmt::format("{:.1f} {}iB", size, *unit);
}

std::string host_name() {
  char name[256] = {};
  gethostname(name, sizeof name - 1);
  return name;
}

}  // namespace resnet
