#pragma once

#include <deque>
#include <functional>

#include "core/clock.h"
#include "graph/backend.h"

namespace resnet {

/// Steps that were started and not yet looked at. Letting a few wait keeps a device busy while the host
/// works.
class StepQueue {
 public:
  /// Told each step's number, from 1, and its outputs, in order.
  using Listener = std::function<void(int64_t step, const TensorMap& outputs)>;

  StepQueue(int most_waiting, Listener listener)
      : most_waiting_(most_waiting), listener_(std::move(listener)) {}

  /// Calls `start`, and then finishes the steps that have waited a second or are too many.
  /// Returns false if `start` gave no step. Throws an Error that names the first step that went wrong.
  bool add(int64_t step, const std::function<PendingOutputs()>& start);
  void finish_all();

 private:
  struct Started {
    int64_t step;
    Clock::time_point time;
    PendingOutputs outputs;
  };
  void finish_oldest();

  int most_waiting_;
  Listener listener_;
  std::deque<Started> waiting_;
  int overflows_in_a_row_ = 0;
};

}  // namespace resnet
