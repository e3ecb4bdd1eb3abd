#include "train/loop/step_queue.h"

#include <cmath>

#include "core/error.h"
#include "nn/step.h"

namespace resnet {

bool StepQueue::add(int64_t step, const std::function<PendingOutputs()>& start) {
  const Clock::time_point before = Clock::now();
  PendingOutputs outputs = start();
  if (!outputs) return false;
  waiting_.push_back({step, before, std::move(outputs)});
  while (!waiting_.empty() && (std::ssize(waiting_) >= most_waiting_ ||
                               Clock::now() - waiting_.front().time > std::chrono::seconds(1))) {
    finish_oldest();
  }
  return true;
}

void StepQueue::finish_all() {
  while (!waiting_.empty()) finish_oldest();
}

void StepQueue::finish_oldest() {
  constexpr int kHopelessOverflows = 50;
  const Started oldest = std::move(waiting_.front());
  waiting_.pop_front();
  const TensorMap outputs = oldest.outputs();
  if (const double loss = outputs.at(kLossOutput).at(0); !std::isfinite(loss)) {
    fail(
        "the loss became {} at step {}; no checkpoint was replaced. Start again with a lower "
        "--learning_rate, or resume with one and --allow_changes",
        std::isnan(loss) ? "NaN" : "infinite", oldest.step);
  }
  const bool overflowed = outputs.contains(kSkippedOutput) && outputs.at(kSkippedOutput).at(0) != 0;
  overflows_in_a_row_ = overflowed ? overflows_in_a_row_ + 1 : 0;
  if (overflows_in_a_row_ == kHopelessOverflows) {
    fail(
        "the gradients overflowed in each of the {} steps up to step {}; use a lower or dynamic "
        "--loss_scale, or --dtype bf16",
        kHopelessOverflows, oldest.step);
  }
  listener_(oldest.step, outputs);
}

}  // namespace resnet
