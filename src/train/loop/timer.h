#pragma once

#include <optional>

#include "core/clock.h"

namespace resnet {

/// Counts the time that goes into training, as DAWNBench does: without evaluations and starting up.
/// It begins paused.
class TrainingTimer {
 public:
  void resume() { running_since_ = Clock::now(); }
  /// Drops what has not been taken.
  void pause() { running_since_.reset(); }

  /// The time since the last call, or since `resume`.
  double take_seconds() {
    if (!running_since_) return 0;
    const double seconds = seconds_since(*running_since_);
    resume();
    return seconds;
  }

 private:
  std::optional<Clock::time_point> running_since_;
};

}  // namespace resnet
