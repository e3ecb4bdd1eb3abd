#pragma once

#include <cstdint>
#include <functional>

namespace resnet {

/// Told how far a long job has come; `total` is 0 when unknown. Calls never overlap. May be empty, and may
/// throw to end the job.
using Progress = std::function<void(int64_t done, int64_t total)>;

}  // namespace resnet
