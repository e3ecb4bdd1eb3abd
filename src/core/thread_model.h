#pragma once

#include <span>

namespace resnet {

/// What one loop of a ThreadPool would take on more cores than there are.
struct ModelledLoop {
  double running = 0;   ///< seconds from the first task's start to the last one's end
  double handover = 0;  ///< seconds to start the threads and to hear that they have ended

  double seconds() const { return running + handover; }
};

/// Schedules tasks that take these times as the pool would on `threads` cores of their own. It knows nothing
/// of caches or of memory's bandwidth.
ModelledLoop model_loop(std::span<const double> task_seconds, int threads);

}  // namespace resnet
