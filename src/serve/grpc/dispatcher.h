#pragma once

#include <grpcpp/generic/async_generic_service.h>

#include "serve/service.h"

namespace resnet::serve {

/// Answers the calls that arrive, within the limits, until the server is shut down and has none left.
void dispatch_calls(Service& service, grpc::AsyncGenericService& calls, grpc::ServerCompletionQueue& queue);

}  // namespace resnet::serve
