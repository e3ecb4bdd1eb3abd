#pragma once

#include <chrono>

namespace resnet {

using Clock = std::chrono::steady_clock;
using Seconds = std::chrono::duration<double>;

inline double seconds_since(Clock::time_point then) { return Seconds(Clock::now() - then).count(); }

}  // namespace resnet
