#pragma once

#include "core/function_ref.h"
#include "serve/options.h"

namespace resnet::serve {

/// Loads the model, listens, calls `listening`, and follows the base path until `stopping` says so. Then it
/// answers the requests in hand and returns. Throws Error only before it listens.
void run_server(const Options& options, FunctionRef<void()> listening, FunctionRef<bool()> stopping);

}  // namespace resnet::serve
