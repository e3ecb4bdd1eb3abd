#include "serve/workers.h"

#include <boost/asio/post.hpp>

#include "core/context.h"
#include "core/notice.h"

namespace resnet::serve {

// Beside a full queue, these answer health checks and turn further requests away.
constexpr size_t kSpareThreads = 16;

std::jthread start_thread_for(asio::io_context& events) {
  return std::jthread(in_current_context([&events](const std::stop_token& /*unused*/) {
    while (!events.stopped()) {
      try {
        events.run();
      } catch (const std::exception& error) {
        notice("A client was dropped: {}.", error.what());
      }
    }
  }));
}

Workers::Workers(const Limits& limits) : most_(limits.max_queue + kSpareThreads) {
  threads_.push_back(start_thread_for(tasks_));
}

void Workers::run(std::function<void()> task) {
  const size_t needed = std::min(++in_hand_, most_);
  const std::shared_ptr<Workers> counted(this, [](Workers* self) { --self->in_hand_; });
  asio::post(tasks_, [counted, task = std::move(task)] { task(); });
  try {
    if (threads_.size() < needed) threads_.push_back(start_thread_for(tasks_));
  } catch (const std::exception&) {
    return;  // one of the others will come to it
  }
}

}  // namespace resnet::serve
