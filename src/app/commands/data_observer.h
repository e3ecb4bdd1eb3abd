#pragma once

#include "app/cli/console_observer.h"
#include "app/cli/data_progress.h"

namespace resnet {

/// The console of `check` and `convert`. It does not announce `activity`, which is the command's whole work,
/// so that a short run leaves nothing in a log.
class DataObserver : public ConsoleObserver {
 public:
  explicit DataObserver(std::string activity) : activity_(std::move(activity)) {}

  void on_progress(const ProgressReport& progress) override {
    if (progress.activity != activity_) return ConsoleObserver::on_progress(progress);
    if (!bar_) bar_ = progress_bar(activity_, std::string(progress.unit));
    bar_(progress.done, progress.total);
    if (progress.done >= progress.total) bar_ = nullptr;
  }

 private:
  std::string activity_;
  Progress bar_;
};

}  // namespace resnet
