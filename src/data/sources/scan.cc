#include "data/sources/scan.h"

#include <mutex>

#include "core/clock.h"
#include "core/notice.h"
#include "core/thread_pool.h"

namespace resnet {

void scan_in_parallel(std::string_view activity, int64_t count, FunctionRef<void(int64_t index)> visit) {
  if (count == 0) return;
  std::mutex mutex;
  int64_t done = 0;
  Clock::time_point due = Clock::now() + std::chrono::seconds(3);
  ThreadPool().for_each(count, [&](int64_t index, int) {
    visit(index);
    const std::lock_guard lock(mutex);
    ++done;
    if (Clock::now() < due) return;
    notice("{}, once: {} of {}", activity, done, count);
    due = Clock::now() + std::chrono::seconds(15);
  });
}

}  // namespace resnet
