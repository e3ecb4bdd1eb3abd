#pragma once

#include <string_view>

#include "core/clock.h"
#include "core/random.h"

namespace resnet::cloud {

/// $RESNET_CLOUD_TIMEOUT, by default 30: the seconds of silence after which a request is made again, and
/// after which a lease lapses. Pauses and deadlines are in proportion to it.
double timeout_seconds();

/// Truncated exponential back-off with jitter: pauses of one second up to 32, for ten minutes.
class Backoff {
 public:
  /// Waits for the next attempt, and says so if that is long. False once it is time to give up.
  bool pause(std::string_view subject, std::string_view cause);
  int attempts() const { return attempts_; }

 private:
  Clock::time_point began_ = Clock::now();
  Random random_{{static_cast<uint64_t>(began_.time_since_epoch().count())}};
  int attempts_ = 0;
};

}  // namespace resnet::cloud
