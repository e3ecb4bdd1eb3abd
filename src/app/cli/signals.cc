#include "app/cli/signals.h"

#include <unistd.h>

#include <atomic>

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

Signals::Signals() {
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

Signals::~Signals() {
  for (const auto& [number, before] : replaced_) sigaction(number, &before, nullptr);
}

void Signals::defer() { signals_deferred = true; }

bool Signals::received() const { return signal_received != 0; }

int Signals::exit_status() const { return kSignalStatus + (received() ? signal_received.load() : SIGTERM); }

}  // namespace resnet
