#pragma once

#include <memory>

#include "serve/service.h"

namespace resnet::serve {

inline constexpr bool kBuiltWithGrpc = RESNET_WITH_GRPC;

/// Answers calls until the result is released, which lets those in hand finish. Its clients hold at most
/// `descriptors`. Throws Error if it cannot start. Only a build with gRPC has it.
std::shared_ptr<void> start_grpc_server(Service& service, int64_t descriptors);

}  // namespace resnet::serve
