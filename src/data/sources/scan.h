#pragma once

#include <cstdint>
#include <string_view>

#include "core/function_ref.h"

namespace resnet {

/// Calls `visit` for each index below `count`, on all cores. If that takes long, says how far it has come,
/// such as "indexing shards: 12 of 1024".
void scan_in_parallel(std::string_view activity, int64_t count, FunctionRef<void(int64_t index)> visit);

}  // namespace resnet
