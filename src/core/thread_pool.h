#pragma once

#include <atomic>
#include <cstdint>
#include <exception>
#include <mutex>
#include <thread>
#include <vector>

#include "core/function_ref.h"

namespace resnet {

/// Runs loops over a fixed set of threads, the caller's among them.
/// Each thread begins on the same share of every loop, so that it finds in its own cache what it wrote in the
/// loop before, and then helps with the others'. Tasks are claimed one by one, so a thread that loses its
/// core to a loader delays only the task it holds. Idle threads spin for 200 microseconds and then sleep.
class ThreadPool {
 public:
  using Task = FunctionRef<void(int64_t index, int thread)>;

  /// `threads` counts the caller; 0 means `available_cores()`. Throws OutOfResources.
  explicit ThreadPool(int threads = 0);
  ~ThreadPool();
  ThreadPool(const ThreadPool&) = delete;
  ThreadPool& operator=(const ThreadPool&) = delete;

  int size() const { return static_cast<int>(shares_.size()); }
  /// Of any `thread` but 0, which is the caller's.
  std::thread::native_handle_type handle(int thread) { return workers_[thread - 1].native_handle(); }

  /// Calls `task` for every index below `count`, and rethrows the first exception once all have ended.
  /// `thread` is below `size()`. One loop at a time: neither re-entrant nor for several callers at once.
  void for_each(int64_t count, Task task);

 private:
  /// Its tasks are the last `unclaimed` before `end`.
  struct alignas(64) Share {
    std::atomic<int64_t> unclaimed = 0;
    int64_t end = 0;
    const Task* task = nullptr;
  };

  void stop();
  void work(int thread);
  void run_tasks(int thread, uint32_t loop);
  /// Those from `nearest` places after the thread's own.
  void run_shares(int thread, int nearest, int end);
  /// Returns how many tasks it ran.
  int64_t run_share(Share& share, int thread);

  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  alignas(64) std::atomic<int64_t> unfinished_ = 0;
  alignas(64) std::atomic<uint32_t> loops_started_ = 0;
  std::atomic<bool> stopping_ = false;
  alignas(64) std::atomic<uint32_t> loops_finished_ = 0;
  std::mutex failure_mutex_;
  std::exception_ptr failure_;
};

}  // namespace resnet
