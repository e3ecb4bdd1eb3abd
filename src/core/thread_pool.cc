#include "core/thread_pool.h"

#include <algorithm>
#include <chrono>

#include "core/context.h"
#include "core/error.h"
#include "core/machine.h"

namespace resnet {
namespace {

using std::chrono::microseconds;

// Leaves the core to a thread that shares it.
void relax() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("yield");
#endif
}

bool changes_within(microseconds patience, const std::atomic<uint32_t>& counter, uint32_t seen) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  for (; counter.load() == seen; relax()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
  }
  return true;
}

// Most waits between two kernels are shorter than a sleep and a wake-up would be. Yielding meanwhile would
// lose a whole time slice to any busy process.
void await_change(const std::atomic<uint32_t>& counter, uint32_t seen) {
  if (!changes_within(microseconds(200), counter, seen)) counter.wait(seen);
}

}  // namespace

ThreadPool::ThreadPool(int threads) : shares_(threads > 0 ? threads : available_cores()) {
  workers_.reserve(size());
  try {
    for (int thread = 1; thread < size(); ++thread)
      workers_.emplace_back(in_current_context([this, thread] { work(thread); }));
  } catch (const std::exception& error) {
    stop();
    throw OutOfResources(fmt::format("cannot start {} threads: {}; lower --threads or --loader_threads",
                                     size(), error.what()));
  }
}

ThreadPool::~ThreadPool() { stop(); }

void ThreadPool::stop() {
  stopping_ = true;
  ++loops_started_;
  loops_started_.notify_all();
  for (std::thread& worker : workers_) worker.join();
}

void ThreadPool::for_each(int64_t count, Task task) {
  if (count <= 1 || workers_.empty()) {
    for (int64_t index = 0; index < count; ++index) task(index, 0);
    return;
  }
  unfinished_ = count;
  for (int thread = 0; thread < size(); ++thread) {
    Share& share = shares_[thread];
    share.task = &task;
    share.end = count * (thread + 1) / size();
    share.unclaimed = share.end - count * thread / size();
  }
  const uint32_t loop = ++loops_started_;
  loops_started_.notify_all();
  run_tasks(0, loop);
  await_change(loops_finished_, loop - 1);
  if (failure_) std::rethrow_exception(std::exchange(failure_, nullptr));
}

void ThreadPool::work(int thread) {
  for (;;) {
    const uint32_t seen = loops_started_;
    if (stopping_) return;
    run_tasks(thread, seen);
    await_change(loops_started_, seen);
  }
}

// A look at another's share costs both a cache miss, and a short loop ends before the far ones are worth it.
void ThreadPool::run_tasks(int thread, uint32_t loop) {
  constexpr int kNearShares = 4;
  constexpr microseconds kPatience(4);
  const int near = std::min(kNearShares, size());
  run_shares(thread, 0, near);
  if (near < size() && !changes_within(kPatience, loops_finished_, loop - 1))
    run_shares(thread, near, size());
}

void ThreadPool::run_shares(int thread, int nearest, int end) {
  int64_t done = 0;
  for (int i = nearest; i < end; ++i) done += run_share(shares_[(thread + i) % size()], thread);
  if (done > 0 && unfinished_.fetch_sub(done) == done) {
    ++loops_finished_;
    loops_finished_.notify_one();
  }
}

// `task` and `end` are read only under a claim, and a loop cannot end while one is held.
int64_t ThreadPool::run_share(Share& share, int thread) {
  int64_t done = 0;
  for (; share.unclaimed > 0; ++done) {
    const int64_t left = share.unclaimed--;
    if (left <= 0) break;
    try {
      (*share.task)(share.end - left, thread);
    } catch (...) {
      const std::lock_guard lock(failure_mutex_);
      if (!failure_) failure_ = std::current_exception();
    }
  }
  return done;
}

}  // namespace resnet
