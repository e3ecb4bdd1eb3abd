#pragma once

#include <atomic>
#include <boost/asio/executor_work_guard.hpp>
#include <boost/asio/io_context.hpp>
#include <functional>
#include <thread>
#include <vector>

#include "serve/options.h"

namespace resnet::serve {

namespace asio = boost::asio;

/// Runs `events` until none is pending. What one throws is reported.
std::jthread start_thread_for(asio::io_context& events);

/// Threads for requests that have arrived whole. A request keeps one while its images wait for their batch,
/// so more are started as they are needed. The destructor finishes all tasks.
class Workers {
 public:
  explicit Workers(const Limits& limits);
  /// Call it from one thread. `task` waits if no further thread can be had.
  void run(std::function<void()> task);

 private:
  const size_t most_;
  std::atomic<size_t> in_hand_ = 0;
  asio::io_context tasks_;
  std::vector<std::jthread> threads_;
  asio::executor_work_guard<asio::io_context::executor_type> more_to_come_{tasks_.get_executor()};
};

}  // namespace resnet::serve
