#pragma once

#include <csignal>
#include <utility>
#include <vector>

namespace resnet {

/// While it lives, SIGINT, SIGTERM, SIGHUP and SIGUSR1 end the process at once with 128 plus their number, or
/// after `defer` are only noted. One at a time.
class Signals {
 public:
  Signals();
  ~Signals();
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;

  /// For when there is work to save.
  void defer();
  bool received() const;
  /// 128 plus the number of the signal that came, or of SIGTERM if it came to another rank.
  int exit_status() const;

 private:
  std::vector<std::pair<int, struct sigaction>> replaced_;
};

}  // namespace resnet
