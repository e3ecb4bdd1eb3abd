#include "data/loader/read_ahead.h"

#include <system_error>

#include "core/context.h"

namespace resnet {

ReadAhead::ReadAhead(std::function<void(int64_t)> prefetch, int64_t lead)
    : prefetch_(std::move(prefetch)), lead_(lead) {
  constexpr int kConnections = 8;
  try {
    for (int i = 0; i < kConnections; ++i) threads_.emplace_back(in_current_context([this] { work(); }));
  } catch (const std::system_error&) {
    return;  // fewer threads only make it slower
  }
}

ReadAhead::~ReadAhead() {
  {
    const std::scoped_lock lock(mutex_);
    stopping_ = true;
  }
  moved_.notify_all();
  for (std::thread& thread : threads_) thread.join();
}

void ReadAhead::consumed(int64_t count) {
  const std::scoped_lock lock(mutex_);
  consumed_ += count;
  next_ = std::max(next_, consumed_);
  moved_.notify_all();
}

void ReadAhead::work() {
  for (;;) {
    std::unique_lock lock(mutex_);
    moved_.wait(lock, [this] { return stopping_ || next_ < consumed_ + lead_; });
    if (stopping_) return;
    const int64_t number = next_++;
    lock.unlock();
    try {
      prefetch_(number);
    } catch (const std::exception&) {
      continue;
    }
  }
}

}  // namespace resnet
