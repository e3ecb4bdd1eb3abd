#pragma once

#include "backends/xla/pjrt.h"

namespace resnet::xla {

/// Compiles `source`, or loads what an earlier process compiled from it with the same plugin, devices and
/// flags. The cache keeps the latest programs in `Cache::Programs`. Whatever is wrong with it costs
/// only the time to compile.
Executable compile_cached(const Client& client, const std::string& plugin, const Source& source);

}  // namespace resnet::xla
