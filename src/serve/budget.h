#pragma once

#include <algorithm>
#include <condition_variable>
#include <cstdint>
#include <mutex>

namespace resnet::serve {

/// An amount that requests share, such as bytes or places in a queue.
class Budget {
 public:
  explicit Budget(int64_t total) : total_(total) {}

  int64_t used() const {
    const std::scoped_lock lock(mutex_);
    return used_;
  }

  /// What one request holds, given back with the object.
  class Share {
   public:
    explicit Share(Budget& budget) : budget_(budget) {}
    ~Share() { keep_at_most(0); }
    Share(const Share&) = delete;
    Share& operator=(const Share&) = delete;

    /// For its holder's thread.
    int64_t held() const { return held_; }
    /// Whether it would fit if others held nothing.
    bool could_add(int64_t amount) const { return amount <= budget_.total_ - held_; }

    void keep_at_most(int64_t amount) {
      const std::scoped_lock lock(budget_.mutex_);
      const int64_t excess = std::max<int64_t>(held_ - amount, 0);
      budget_.used_ -= excess;
      held_ -= excess;
      budget_.changed_.notify_all();
    }

    bool try_add(int64_t amount) {
      const std::scoped_lock lock(budget_.mutex_);
      return take(amount);
    }

    /// Waits its turn, so that small amounts never starve a large one. `amount` must not pass the total.
    void add(int64_t amount) {
      std::unique_lock lock(budget_.mutex_);
      const uint64_t ticket = budget_.tickets_++;
      budget_.changed_.wait(lock, [&] { return ticket == budget_.serving_ && take(amount); });
      ++budget_.serving_;
      budget_.changed_.notify_all();
    }

   private:
    bool take(int64_t amount) {
      if (amount > budget_.total_ - budget_.used_) return false;
      budget_.used_ += amount;
      held_ += amount;
      return true;
    }

    Budget& budget_;
    int64_t held_ = 0;
  };

 private:
  const int64_t total_;
  mutable std::mutex mutex_;
  std::condition_variable changed_;
  int64_t used_ = 0;
  uint64_t tickets_ = 0, serving_ = 0;
};

}  // namespace resnet::serve
