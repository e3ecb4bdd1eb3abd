#pragma once

#include <optional>
#include <set>
#include <string>

#include "app/cli/console.h"
#include "resnet/observer.h"

namespace resnet {

/// Shows the library's messages and progress on standard error.
class ConsoleObserver : public Observer {
 public:
  void on_message(std::string_view line) override { print_status(line); }
  void on_progress(const ProgressReport& progress) override;
  void on_start(const StartReport& start) override { start_ = start; }
  void on_step(const StepReport& step) override;

  void hide_progress() { bar_.reset(); }

 private:
  std::string training_detail(int64_t images_done) const;

  StartReport start_;
  std::optional<double> smoothed_loss_;
  std::string activity_;
  std::set<std::string> announced_;
  int64_t done_ = 0;
  std::optional<ProgressBar> bar_;
};

}  // namespace resnet
