#include "serve/descriptors.h"

#include <sys/resource.h>

#include <algorithm>

#include "core/error.h"
#include "io/file.h"

namespace resnet::serve {

DescriptorShares share_descriptors(const Options& options) {
  constexpr int64_t kLeastReserved = 24, kMostReserved = 256, kLeastShared = 8;
  rlimit limit = {};
  getrlimit(RLIMIT_NOFILE, &limit);
  if (const rlimit raised = {limit.rlim_max, limit.rlim_max}; setrlimit(RLIMIT_NOFILE, &raised) == 0)
    limit = raised;
  const auto total = static_cast<int64_t>(std::min<rlim_t>(limit.rlim_cur, INT32_MAX));
  const int64_t reserved = std::clamp(total / 4, kLeastReserved, kMostReserved);
  const int64_t shared = total - std::ssize(list_folder("/proc/self/fd")) - reserved;
  if (shared < kLeastShared)
    fail("a limit of {} open files leaves too few for clients; raise it with `ulimit -n`", total);
  if (options.port == 0) return {.rest = shared};
  if (options.rest_api_port == 0) return {.grpc = shared};
  // One connection of gRPC carries many calls at once.
  return {.rest = shared - shared / 3, .grpc = shared / 3};
}

}  // namespace resnet::serve
