#pragma once

#include <memory>

#include "serve/connection.h"
#include "serve/service.h"

namespace resnet::serve {

inline constexpr bool kBuiltWithGrpc = RESNET_WITH_GRPC;

/// Answers Predict, GetModelMetadata and GetModelStatus until the result is released, which lets the calls in
/// hand finish. Its clients come from `listener`, which may be null, and hold at most `descriptors`. Throws
/// Error if it cannot start. Only a build with gRPC has it.
std::shared_ptr<void> start_grpc_server(Service& service, std::unique_ptr<Listener> listener,
                                        int64_t descriptors);

}  // namespace resnet::serve
