#include "app/cli/console_observer.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cmath>

namespace resnet {

void ConsoleObserver::on_progress(const ProgressReport& progress) {
  const bool begins = !bar_ || progress.activity != activity_ || progress.done < done_;
  if (begins) {
    activity_ = progress.activity;
    // A log's first line of progress is ten seconds away.
    if (announced_.insert(activity_).second && isatty(STDERR_FILENO) == 0)
      print_notice(Severity::Notice, activity_ + "...");
    bar_.emplace(activity_, std::string(progress.unit), progress.total, progress.done);
  }
  done_ = progress.done;
  bar_.value().update(done_, activity_ == "Training" ? training_detail(done_) : "");
  if (progress.total > 0 && done_ >= progress.total) hide_progress();
}

void ConsoleObserver::on_step(const StepReport& step) {
  constexpr double kShareOfNewLoss = 0.05;
  smoothed_loss_ = std::lerp(smoothed_loss_.value_or(step.loss), step.loss, kShareOfNewLoss);
}

std::string ConsoleObserver::training_detail(int64_t images_done) const {
  std::string detail = fmt::format("step {}/{}", images_done / start_.batch_size, start_.total_steps);
  if (smoothed_loss_) detail += fmt::format("  loss {:.3f}", *smoothed_loss_);
  return detail;
}

}  // namespace resnet
