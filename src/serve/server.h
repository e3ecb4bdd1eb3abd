#pragma once

#include "core/function_ref.h"
#include "serve/options.h"

namespace resnet::serve {

/// Listens, loads the models, and calls `ready` with the name of the first. It follows the configuration and
/// the base paths until `stopping` says so, and then answers the requests in hand and returns. Throws Error
/// only before it is ready.
void run_server(const Options& options, FunctionRef<void(const std::string& model_name)> ready,
                FunctionRef<bool()> stopping);

}  // namespace resnet::serve
