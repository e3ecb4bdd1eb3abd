#include "app/terminal_monitor.h"

#include <unistd.h>

#include <atomic>

#include "core/notice.h"

namespace resnet {
namespace {

constexpr int kSignalStatus = 128;

std::atomic<bool> signals_deferred = false;
std::atomic<int> signal_received = 0;

void note_signal(int number) {
  if (!signals_deferred) _exit(kSignalStatus + number);
  int none = 0;
  signal_received.compare_exchange_strong(none, number);
}

}  // namespace

TerminalMonitor::TerminalMonitor(Group& group) : group_(group) {
  signals_deferred = false;
  signal_received = 0;
  for (int number : {SIGINT, SIGTERM, SIGHUP, SIGUSR1}) {
    struct sigaction before = {};
    sigaction(number, nullptr, &before);
    if (number == SIGHUP && before.sa_handler == SIG_IGN) continue;  // under nohup
    struct sigaction action = {};
    action.sa_handler = note_signal;
    action.sa_flags = SA_RESTART;
    sigaction(number, &action, nullptr);
    replaced_.emplace_back(number, before);
  }
}

TerminalMonitor::~TerminalMonitor() {
  for (const auto& [number, before] : replaced_) sigaction(number, &before, nullptr);
}

void TerminalMonitor::defer_signals() { signals_deferred = true; }
bool TerminalMonitor::interrupted() const { return group_.any(signal_received != 0); }
int TerminalMonitor::interrupted_status() const {
  return kSignalStatus + (signal_received != 0 ? signal_received.load() : SIGTERM);
}

void TerminalMonitor::progress(std::string_view activity, int64_t done, int64_t total,
                               std::string_view detail) {
  if (!bar_ || activity != activity_ || done < done_) {
    activity_ = activity;
    // A log's first line of progress is ten seconds away.
    if (begun_.insert(activity_).second && isatty(STDERR_FILENO) == 0) notice("{}...", activity_);
    bar_.emplace(activity_, "images", total, done);
  }
  done_ = done;
  bar_->update(done, detail);
}

}  // namespace resnet
