#pragma once

#include <map>
#include <memory>
#include <mutex>

#include "core/thread_pool.h"

namespace resnet {

/// Lends thread pools, so that short calls need not start threads. Safe from any thread. A pool's threads
/// have no Context, so a task that may post a notice sets its own.
class SparePools {
 public:
  /// `threads` is as for ThreadPool. The pool comes back when it is dropped, which must be before this ends.
  std::shared_ptr<ThreadPool> borrow(int threads);

 private:
  std::mutex mutex_;
  std::map<int, std::unique_ptr<ThreadPool>> idle_;  // at most one for each number asked for
};

}  // namespace resnet
