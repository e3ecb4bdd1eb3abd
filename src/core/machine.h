#pragma once

#include <cstdint>
#include <optional>
#include <string>

namespace resnet {

/// Cores that this process may use: its affinity mask, capped by its cgroup's CPU quota.
int available_cores();
/// Caps that from now on, so as to leave the rest to other processes.
void limit_cores(int cores);

/// Bytes that this process could still take: the system's available memory, capped by what its cgroup's
/// limit and its address-space limit leave.
int64_t available_memory();

/// The most memory that this process has held at once, in bytes.
int64_t peak_resident_memory();

/// The tightest limits on a process's control groups and their ancestors, in either version of cgroups.
struct CgroupLimits {
  std::optional<double> cores;
  std::optional<int64_t> memory_bytes;
};
CgroupLimits cgroup_limits(const std::string& membership_file = "/proc/self/cgroup",
                           const std::string& mount = "/sys/fs/cgroup");

/// A core's two nearest caches of data. The defaults are common sizes, for a system that does not tell.
struct CoreCaches {
  int64_t l1_bytes = 32 << 10;
  int64_t l2_bytes = 512 << 10;
};
/// Always those of the first core, since a processor's cores may differ and results must repeat.
CoreCaches core_caches(const std::string& folder = "/sys/devices/system/cpu/cpu0/cache");

/// Such as "2.8 GiB".
std::string format_bytes(int64_t bytes);

std::string host_name();

}  // namespace resnet
