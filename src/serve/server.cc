#include "serve/server.h"

#include <malloc.h>

#include "core/notice.h"
#include "serve/grpc_server.h"
#include "serve/http_server.h"
#include "serve/rest.h"

namespace resnet::serve {
namespace {

// By default glibc gives threads heaps of their own and learns to keep large blocks, so a server's memory
// would follow the worst moment of each thread.
void keep_heap_small() {
  mallopt(M_ARENA_MAX, 1);
  mallopt(M_MMAP_THRESHOLD, 1 << 20);
  mallopt(M_TRIM_THRESHOLD, 4 << 20);
}

void follow_base_path(Repository& repository, double period, FunctionRef<bool()> stopping) {
  std::string trouble;
  for (Deadline next = deadline_in(period); !stopping();) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    if (period == 0 || deadline_in(0) < next) continue;
    try {
      repository.refresh();
      trouble.clear();
    } catch (const std::exception& error) {
      if (std::exchange(trouble, error.what()) != error.what())
        notice("Cannot look for new versions: {}", trouble);
    }
    next = deadline_in(period);
  }
}

}  // namespace

void run_server(const Options& options, FunctionRef<void()> listening, FunctionRef<bool()> stopping) {
  keep_heap_small();
  Service service(options);
  RestApi rest(service);
  std::optional<HttpServer> http;
  if (options.rest_api_port != 0) http.emplace(options, rest);
  std::shared_ptr<void> grpc;
  if constexpr (kBuiltWithGrpc) {
    if (options.port != 0) grpc = start_grpc_server(service);
  }
  listening();
  follow_base_path(service.repository(), options.file_system_poll_wait_seconds, stopping);
  notice("Stopping once the requests in hand are answered.");
  const std::jthread both_at_once([&] { grpc.reset(); });
  http.reset();
}

}  // namespace resnet::serve
