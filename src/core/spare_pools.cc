#include "core/spare_pools.h"

#include "core/context.h"

namespace resnet {

std::shared_ptr<ThreadPool> SparePools::borrow(int threads) {
  std::unique_lock lock(mutex_);
  std::unique_ptr<ThreadPool> pool = std::move(idle_[threads]);
  lock.unlock();
  if (!pool) {
    const ContextScope none({});
    pool = std::make_unique<ThreadPool>(threads);
  }
  return {pool.release(), [this, threads](ThreadPool* returned) {
            const std::scoped_lock returning(mutex_);
            idle_[threads].reset(returned);
          }};
}

}  // namespace resnet
