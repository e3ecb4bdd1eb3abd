#include "app/version.h"

#include <fmt/core.h>

#include "backends/xla/xla_backend.h"
#include "cluster/job.h"
#include "serve/grpc/grpc_server.h"

namespace resnet {

std::string_view version() { return RESNET_VERSION; }

std::vector<std::pair<std::string, bool>> build_options() {
  return {{"XLA", kBuiltWithXla}, {"gRPC", serve::kBuiltWithGrpc}, {"MPI", kBuiltWithMpi}};
}

std::string describe_build() {
  std::string text;
  for (const auto& [name, present] : build_options())
    text += fmt::format("{}{} {}", text.empty() ? "" : ", ", present ? "with" : "without", name);
  return text;
}

std::string describe_release() {
  return fmt::format("resnet {} (commit {}; {})", version(), commit(), describe_build());
}

}  // namespace resnet
