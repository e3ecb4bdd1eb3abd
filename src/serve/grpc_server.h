#pragma once

#include <memory>

#include "serve/service.h"

namespace resnet::serve {

inline constexpr bool kBuiltWithGrpc = RESNET_WITH_GRPC;

/// Answers Predict, GetModelMetadata and GetModelStatus until the result is released, which lets the calls in
/// hand finish. Throws Error if it cannot listen. Only a build with gRPC has it.
std::shared_ptr<void> start_grpc_server(Service& service);

}  // namespace resnet::serve
