#pragma once

#include <csignal>
#include <optional>
#include <set>
#include <string>
#include <vector>

#include "app/console.h"
#include "cluster/group.h"
#include "train/monitor.h"

namespace resnet {

/// Shows progress on standard error. While it lives, SIGINT, SIGTERM, SIGHUP and SIGUSR1 end the process at
/// once with 128 plus their number, or after `defer_signals` only mark it as interrupted. `interrupted` is
/// collective, and true on all of `group` once any rank has had a signal.
class TerminalMonitor : public Monitor {
 public:
  explicit TerminalMonitor(Group& group = solo());
  ~TerminalMonitor() override;
  TerminalMonitor(const TerminalMonitor&) = delete;
  TerminalMonitor& operator=(const TerminalMonitor&) = delete;

  /// For when there is work to save.
  void defer_signals();
  /// 128 plus the number of the signal that came.
  int interrupted_status() const;

  void progress(std::string_view activity, int64_t done, int64_t total, std::string_view detail) override;
  bool interrupted() const override;
  void hide_progress() { bar_.reset(); }

 private:
  Group& group_;
  std::vector<std::pair<int, struct sigaction>> replaced_;
  std::string activity_;
  std::set<std::string> begun_;
  int64_t done_ = 0;
  std::optional<ProgressBar> bar_;
};

}  // namespace resnet
