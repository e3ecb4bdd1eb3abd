#pragma once

#include <condition_variable>
#include <cstdint>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

namespace resnet {

/// Calls `prefetch` with 0, 1, 2 and so on, on threads of its own, no more than `lead` ahead of the consumer.
/// Failures are left for the consumer to meet.
class ReadAhead {
 public:
  ReadAhead(std::function<void(int64_t number)> prefetch, int64_t lead);
  ~ReadAhead();
  ReadAhead(const ReadAhead&) = delete;
  ReadAhead& operator=(const ReadAhead&) = delete;

  void consumed(int64_t count);

 private:
  void work();

  const std::function<void(int64_t)> prefetch_;
  const int64_t lead_;
  std::mutex mutex_;
  std::condition_variable moved_;
  int64_t next_ = 0, consumed_ = 0;
  bool stopping_ = false;
  std::vector<std::thread> threads_;
};

}  // namespace resnet
